// Package client helps Go programs on both sides of a gateway.
//
// An agent describes its task with [WithContext], and the transport from
// [NewTransport] sends that with each request to the gateway.
//
// A service behind the gateway makes a [Verifier], whose middleware checks each
// request's context token, and reads the result with [ClaimsFrom].
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Mode says how the gateway treats a missing field.
type Mode string

// The modes.
const (
	Strict   Mode = "strict"
	Adaptive Mode = "adaptive"
	None     Mode = "none"
)

// Context is what an agent says of its task. Each part is optional.
type Context struct {
	// ID names the task, in 1 to 128 visible ASCII characters. The gateway pins
	// the fields under it.
	ID   string
	Mode Mode
	// Fields are sent as JSON. A nil value counts as absent.
	Fields map[string]any
}

// task is a Context with those around it merged in. It never changes.
type task struct {
	id     string
	mode   Mode
	fields map[string]jsontext.Value
	err    error // why it cannot be sent
}

type taskKey struct{}

var validID = regexp.MustCompile(`^[!-~]{1,128}$`)

// WithContext returns a copy of parent that carries c, as it is now. What c
// leaves out is inherited from parent, field by field. If c cannot be sent,
// requests to the gateway fail with the reason.
func WithContext(parent context.Context, c Context) context.Context {
	outer, _ := parent.Value(taskKey{}).(task)
	inner := task{cmp.Or(c.ID, outer.id), cmp.Or(c.Mode, outer.mode), map[string]jsontext.Value{}, outer.err}
	if c.ID != "" && !validID.MatchString(c.ID) {
		inner.err = errors.New("a context id is 1 to 128 visible ASCII characters, with no spaces")
	}
	maps.Copy(inner.fields, outer.fields)
	for name, value := range c.Fields {
		var err error
		if inner.fields[name], err = json.Marshal(value, json.Deterministic(true)); err != nil {
			inner.err = fmt.Errorf("the context field %q has no JSON form: %w", name, err)
		}
	}
	return context.WithValue(parent, taskKey{}, inner)
}

func (t task) writeTo(header http.Header) error {
	if t.err != nil {
		return t.err
	}
	if t.id != "" {
		header.Set("X-MCP-Context-ID", t.id)
	}
	if t.mode != "" {
		header.Set("X-MCP-Context-Mode", string(t.mode))
	}
	if len(t.fields) > 0 {
		fields, err := json.Marshal(t.fields, json.Deterministic(true))
		if err != nil {
			return fmt.Errorf("the context's fields have no JSON form: %w", err)
		}
		header.Set("X-MCP-Context", strings.ReplaceAll(url.QueryEscape(string(fields)), "+", "%20"))
	}
	return nil
}
