package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/ledger"
	"github.com/ctxgate/ctxgate/internal/restdoor"
	"github.com/ctxgate/ctxgate/internal/router"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/policy"
	"github.com/ctxgate/ctxgate/provenance"
)

// apidocOperations lists the described operations, as "POST /route".
func apidocOperations(doc schemaFile) (operations []string) {
	for path, item := range doc.Get("paths").Members() {
		for method := range item.Members() {
			if method != "parameters" {
				operations = append(operations, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return operations
}

func TestOpenAPIDescriptionIsValid(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromFile(harness.Path(t, "api", "openapi.yaml"))
	harness.Check(t, err)
	harness.Check(t, doc.Validate(t.Context()))
}

func TestOpenAPIDescribesEveryRouteAndNoOther(t *testing.T) {
	t.Parallel()
	var routes []string
	for _, endpoint := range restdoor.Endpoints {
		routes = append(routes, endpoint.Method+" "+strings.Replace(endpoint.Path, "...}", "}", 1))
	}
	// The router adds a few routes to those of the doors' tables.
	paths := map[string]string{"signing.Path": signing.Path, "HealthPath": router.HealthPath, "ReadyPath": router.ReadyPath}
	for _, match := range regexp.MustCompile(`\.Handle(?:Func)?\("([A-Z]+) "\+rt\.path\+([^,]+),`).FindAllStringSubmatch(schemaSources(t, "internal/router"), -1) {
		if path, known := paths[match[2]]; known {
			routes = append(routes, match[1]+" "+path)
		} else if match[2] != "page" { // of the console
			t.Errorf("the route %s %s is not described", match[1], match[2])
		}
	}
	schemaWantSame(t, "routes", routes, apidocOperations(schemaOpen(t, "openapi.yaml")))
}

func TestOpenAPIAndTheManualHaveEveryErrorCode(t *testing.T) {
	t.Parallel()
	var code, described []string
	// The constants are either literals or the policy's kinds.
	declared := regexp.MustCompile(`(?m)(?:= Code\(|\bKind += |\bCode += )"(\w+)"`)
	for _, match := range declared.FindAllStringSubmatch(schemaSources(t, "internal/fault")+schemaSources(t, "policy"), -1) {
		code = append(code, fmt.Sprint(match[1], " ", fault.Code(match[1]).Status()))
	}
	for _, entry := range schemaOpen(t, "openapi.yaml").Get("components.schemas.ErrorCode.oneOf").Items() {
		name, status := entry.Get("const").Text(), entry.Get("x-status").Text()
		described = append(described, name+" "+status)
		harness.Contains(t, entry.Get("description").Text(), status)
		if !regexp.MustCompile(`(?m)^\|[^|]*` + status + "[^|]*\\|[^|]*`" + name + "`").MatchString(clientsRead(t, "docs/rest.md")) {
			t.Errorf("docs/rest.md has no row for %s %s", status, name)
		}
	}
	schemaWantSame(t, "error codes", code, described)
}

func TestOpenAPISchemasHaveTheMembersOfTheirTypes(t *testing.T) {
	t.Parallel()
	doc := schemaOpen(t, "openapi.yaml")
	for name, members := range map[string][]string{
		"Error":          schemaMembers[fault.Error](),
		"Provenance":     schemaMembers[provenance.Block](),
		"Field":          schemaMembers[policy.Field](),
		"RouteQuery":     append(schemaMembers[gateway.RouteQuery](), "arguments", "context", gateway.MetaPayload),
		"Route":          schemaMembers[gateway.Route](),
		"Capability":     schemaMembers[skill.Capability](),
		"Registration":   schemaMembers[skill.Definition](schemaMembers[skill.Controls]()...),
		"Context":        schemaMembers[gateway.ContextView](),
		"ContextPage":    schemaMembers[gateway.ContextPage](),
		"ContextStory":   schemaMembers[gateway.ContextStory](),
		"CallRecord":     schemaMembers[ledger.Record]("seq"), // which no tenant sees
		"ContextPayload": append(schemaMembers[sqltools.Payload](), "context_id", "context_ttl"),
		"Resource":       schemaMembers[sqltools.Resource](),
		"Constraints":    schemaMembers[sqltools.Constraints](),
		"Execution":      append(schemaProperties(doc.at(t, "/components/schemas/Call")), "tool"),

		"Problems/properties/invalid_types/items": schemaMembers[policy.InvalidType](),
		"Provenance/properties/time_range":        schemaMembers[policy.TimeRange](),
		"Resource/properties/schema":              schemaMembers[sqltools.Schema](),
	} {
		schemaWantSame(t, name, members, schemaProperties(doc.at(t, "/components/schemas/"+name)))
	}
}
