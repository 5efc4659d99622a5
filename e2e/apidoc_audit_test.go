package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// apidocAudit holds each exchange with a gateway to the OpenAPI description, and
// notes what it has seen.
type apidocAudit struct {
	schemaFile
	t                *testing.T
	service          string // the URL that stands in for the examples' upstream
	routes           *http.ServeMux
	succeeded, codes []string
}

func apidocNewAudit(t *testing.T, service string) *apidocAudit {
	a := &apidocAudit{schemaFile: schemaOpen(t, "openapi.yaml"), t: t, service: service, routes: http.NewServeMux()}
	for _, operation := range apidocOperations(a.schemaFile) {
		a.routes.Handle(operation, http.NotFoundHandler())
	}
	return a
}

// follow gives the value at a pointer and the tokens below it, through references, and its own pointer.
func (a *apidocAudit) follow(pointer jsontext.Pointer, tokens ...string) (harness.JSON, jsontext.Pointer) {
	value := a.JSON
	for token := range pointer.Tokens() {
		if index, err := strconv.Atoi(token); err == nil && strings.HasPrefix(string(value), "[") {
			value = value.Items()[index]
		} else {
			value = value.Members()[token]
		}
	}
	if target := value.Members()["$ref"]; target != "" {
		return a.follow(jsontext.Pointer(strings.TrimPrefix(target.Text(), "#")), tokens...)
	} else if len(tokens) > 0 {
		return a.follow(pointer.AppendToken(tokens[0]), tokens[1:]...)
	}
	return value, pointer
}

// validate also refuses members that the schema leaves open without naming them.
func (a *apidocAudit) validate(holder jsontext.Pointer, value any) error {
	id := "file:///closed" + url.PathEscape(string(holder))
	_ = a.compiler.AddResource(id, map[string]any{ // it may be there already
		"$ref": schemaURL + "#" + (&url.URL{Fragment: string(holder) + "/schema"}).EscapedFragment(), "unevaluatedProperties": false,
	})
	schema, err := a.compiler.Compile(id)
	harness.Check(a.t, err)
	return schema.Validate(value)
}

func (a *apidocAudit) checkBody(message jsontext.Pointer, header http.Header, body string) error {
	mediaType := header.Get("Content-Type")
	described, at := a.follow(message, "content", mediaType)
	if described == "" {
		return fmt.Errorf("a body of the type %q is not described", mediaType)
	} else if mediaType != "application/json" {
		return a.validate(at, body)
	}
	return a.validate(at, schemaValue(a.t, body))
}

func (a *apidocAudit) checkRequest(operation jsontext.Pointer, r *http.Request, body string) error {
	sent := map[string]string{}
	for name, values := range r.URL.Query() {
		sent["query "+name] = values[0]
	}
	for name, values := range r.Header {
		if strings.HasPrefix(name, "X-Mcp-") {
			sent["header "+strings.ToLower(name)] = values[0]
		}
	}
	for _, holder := range []jsontext.Pointer{operation.Parent(), operation} {
		parameters, list := a.follow(holder, "parameters")
		for i := range parameters.Items() {
			parameter, at := a.follow(list, strconv.Itoa(i))
			key := parameter.Get("in").Text() + " " + strings.ToLower(parameter.Get("name").Text())
			if text, given := sent[key]; given {
				if err := a.validate(at, text); err != nil && a.validate(at, schemaValue(a.t, text)) != nil {
					return err
				}
				delete(sent, key)
			}
		}
	}
	if len(sent) > 0 {
		return fmt.Errorf("these are not described: %v", sent)
	} else if r.Method == http.MethodPost {
		return a.checkBody(operation.AppendToken("requestBody"), r.Header, body)
	}
	return nil
}

func (a *apidocAudit) checkReply(operation jsontext.Pointer, reply harness.Reply) error {
	response, at := a.follow(operation, "responses", strconv.Itoa(reply.Status))
	if response == "" {
		response, at = a.follow(operation, "responses", "default")
	}
	for name := range response.Get("headers").Members() {
		if header, _ := a.follow(at, "headers", name); header.Get("required") == "true" && reply.Header.Get(name) == "" {
			return fmt.Errorf("the header %s is missing", name)
		}
	}
	return a.checkBody(at, reply.Header, string(reply.Body))
}

// exchange sends a request such as "POST /route", with headers as pairs. It
// checks the answer, and returns what is wrong with the request.
func (a *apidocAudit) exchange(caller harness.Caller, line, body string, status int, headers ...string) (reply harness.Reply, mistake error) {
	a.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, target, nil)
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		caller = caller.With(pair[0], pair[1])
	}
	reply = caller.Do(method, "/mcp"+target, body).Want(status, "")
	_, pattern := a.routes.Handler(request)
	operation := jsontext.Pointer("/paths").AppendToken(strings.TrimPrefix(pattern, method+" ")).AppendToken(strings.ToLower(method))
	if err := a.checkReply(operation, reply); err != nil {
		a.t.Errorf("the answer to %s: %v\n%s", line, err, reply.Body)
	}
	if status == http.StatusOK {
		a.succeeded = append(a.succeeded, pattern)
	} else {
		a.codes = append(a.codes, fmt.Sprint(reply.Get("error").Text(), " ", reply.Status))
	}
	return reply, a.checkRequest(operation, request, body)
}

// valid sends a request that the description allows.
func (a *apidocAudit) valid(caller harness.Caller, line, body string, status int, headers ...string) harness.Reply {
	a.t.Helper()
	reply, mistake := a.exchange(caller, line, body, status, headers...)
	if mistake != nil {
		a.t.Errorf("%s %s: %v", line, body, mistake)
	}
	return reply
}

// invalid sends a request that both the description and the gateway must refuse.
func (a *apidocAudit) invalid(caller harness.Caller, line, body string, status int, headers ...string) {
	a.t.Helper()
	if _, mistake := a.exchange(caller, line, body, status, headers...); mistake == nil {
		a.t.Errorf("the description allows %s %s %v", line, body, headers)
	}
}

// example sends the description's own example of a POST.
func (a *apidocAudit) example(caller harness.Caller, path, target string) {
	a.t.Helper()
	example, _ := a.follow("/paths", path, "post", "requestBody", "content", "application/json", "example")
	a.valid(caller, "POST "+target, strings.ReplaceAll(string(example), "http://design:8001", a.service), http.StatusOK)
}
