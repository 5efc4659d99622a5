// Package httptool makes a tool of one endpoint of a plain HTTP service. Its
// path templates and its Send also serve the openapi package.
package httptool

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

// Methods are those a tool may use. TRACE would show the caller the
// upstream's credential.
var Methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut,
	http.MethodPatch, http.MethodDelete, http.MethodOptions,
}

var contextName = NewNames(mcp.MetaEnhanced)

// IsContextName reports whether a service could take a name for context_enhanced.
func IsContextName(name string) bool { return contextName.Shadows(name) }

// Endpoint is where a skill is sent. It need not come from a trusted source.
type Endpoint struct {
	Method string // POST if empty
	// Path is below the upstream's URL. It may hold {argument} parts and end
	// in a fixed query.
	Path        string
	SendContext bool
}

type tool struct {
	options     *upstream.Options
	method      string
	path        *Path
	sendContext bool
}

// New makes the upstream of one skill. It answers only tools/call, whatever
// the tool's name, and holds nothing that needs closing.
func New(options *upstream.Options, endpoint Endpoint) (upstream.Upstream, error) {
	method := cmp.Or(strings.ToUpper(endpoint.Method), http.MethodPost)
	if !slices.Contains(Methods, method) {
		return nil, fmt.Errorf("method %q must be one of %s", endpoint.Method, strings.Join(Methods, ", "))
	}
	path, err := ParsePath(endpoint.Path)
	if err != nil {
		return nil, err
	}
	return &tool{options, method, path, endpoint.SendContext}, nil
}

func (t *tool) Do(ctx context.Context, call *upstream.Request, _ upstream.Sink) (*rawjson.Node, error) {
	if call.Method != mcp.CallTool {
		return nil, NoSuchMethod(t.options, call)
	}
	arguments := call.Params.Child("arguments")
	arguments.DeleteFunc(func(m rawjson.Member) bool { return IsContextName(m.Name) })
	path, err := t.path.Expand(func(name string) (string, error) { return pathArgument(name, arguments.Get(name)) })
	if err != nil {
		return nil, err
	}
	if t.sendContext {
		arguments.Set(mcp.MetaEnhanced, call.Params.At("_meta", mcp.MetaEnhanced))
	}
	out := Outgoing{Method: t.method, Path: path, FixedQuery: t.path.Query}
	switch t.method {
	case http.MethodGet, http.MethodHead, http.MethodDelete:
		if out.Query, err = t.query(arguments); err != nil {
			return nil, err
		}
	default:
		if err := CheckBody(t.method, arguments); err != nil {
			return nil, err
		}
		out.Header, out.Body = http.Header{"Content-Type": {web.JSON}}, arguments.Bytes()
	}
	return Send(ctx, t.options, call, &out)
}

// NoSuchMethod is the answer to an MCP method that an HTTP service lacks.
func NoSuchMethod(options *upstream.Options, call *upstream.Request) error {
	return mcp.Errorf(mcp.CodeMethodNotFound, "upstream %s does not serve %s", options.Name, call.Method)
}

func pathArgument(name string, value *rawjson.Node) (string, error) {
	if !value.Given() || value.IsObject() || value.Kind() == '[' {
		return "", fault.New(fault.InvalidRequest, "the argument %s is part of the path: give it a string or a number", name)
	}
	return Escape(value.Plain()), nil
}

// query spells the arguments that the path has not used: an array as repeated
// parameters, an object as JSON, and null not at all.
func (t *tool) query(arguments *rawjson.Node) ([]Param, error) {
	if err := CheckSize(arguments); err != nil {
		return nil, err
	}
	var params []Param
	var seen Names
	for _, argument := range arguments.Members() {
		if seen.Shadows(argument.Name) {
			return nil, fault.New(fault.InvalidRequest, "the service could take the argument %q for another one that was given; leave it out", argument.Name)
		}
		seen.Add(argument.Name)
		if slices.Contains(t.path.Parts, argument.Name) || argument.Name == mcp.MetaEnhanced && len(argument.Value.Members()) == 0 {
			continue
		}
		values := []*rawjson.Node{argument.Value}
		if argument.Value.Kind() == '[' {
			values = argument.Value.Items()
		}
		for _, value := range values {
			if value.Given() {
				params = append(params, Param{argument.Name, Escape(value.Plain())})
			}
		}
	}
	return params, nil
}
