// Package skill reads the definitions of skills, as skills files and
// registrations spell them.
package skill

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
)

// Kind is what a skill is to an MCP client.
type Kind string

// The kinds. A resource is named by its URI or its URI template.
const (
	Tool     Kind = "tool"
	Prompt   Kind = "prompt"
	Resource Kind = "resource"
)

// Definition is one skill as it was written.
type Definition struct {
	Name        string   `json:"name"`
	Kind        Kind     `json:"kind,omitempty"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`

	Upstream    string         `json:"upstream,omitempty"`
	Path        string         `json:"path,omitempty"`
	Method      string         `json:"method,omitempty"`
	SendContext *bool          `json:"send_context,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	TimeoutMS   int            `json:"timeout_ms,omitzero"`
	Search      *Search        `json:"search,omitzero"`

	Scopes   []string       `json:"scopes,omitempty"`
	Modes    []policy.Mode  `json:"modes,omitzero"`
	Declared jsontext.Value `json:"context_requirements,omitzero"`
	Controls `json:",embed"`

	// Only a registration has these.
	ID         string      `json:"id,omitempty"`
	Capability *Capability `json:"capability,omitzero"`
	// StandsFor names the operator's tool that a registration is another name for.
	StandsFor string `json:"-"`

	// Requirements is Declared, parsed. Definitions share both, so neither may be changed.
	Requirements policy.Requirements `json:"-"`
	// file is nil for a registration, and item is the place in its list.
	file *file
	item int
}

// Search makes a skill look up the caller's documents.
type Search struct {
	Collection string             `json:"collection"`
	Weights    map[string]float64 `json:"weights,omitempty"`
	K1         *float64           `json:"k1,omitzero"`
	B          *float64           `json:"b,omitzero"`
	Threshold  float64            `json:"relevance_threshold,omitzero"`
	// Limit is how many hits a call gets that asks for no number.
	Limit int `json:"limit,omitzero"`
	// Highlight adds each snippet as HTML.
	Highlight bool    `json:"highlight,omitzero"`
	Rerank    *Rerank `json:"rerank,omitzero"`
	// Into is the argument in which a proxied skill's upstream gets the hits.
	Into string `json:"into,omitempty"`
}

// MaxHits is the most hits that one call returns.
const MaxHits = 200

// Rerank is a service that reorders the best hits.
type Rerank struct {
	URL       string            `json:"url"`
	Model     string            `json:"model,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	TimeoutMS int               `json:"timeout_ms,omitzero"`
}

// Capability says where a registered skill runs.
type Capability struct {
	Protocol   string `json:"protocol,omitempty"`
	Endpoint   string `json:"endpoint,omitempty"`
	AuthMethod string `json:"auth_method,omitempty"`
	TimeoutMS  int    `json:"timeout_ms,omitzero"`
}

// Tuning is the search's ranking settings.
func (s *Search) Tuning() ftsindex.Tuning {
	return ftsindex.Tuning{K1: s.K1, B: s.B, Weights: s.Weights, Threshold: s.Threshold}
}

// Milliseconds converts a setting whose name ends in _ms.
func Milliseconds(count int) time.Duration { return time.Duration(count) * time.Millisecond }

// Error is a mistake at a place in a definition.
type Error struct {
	Pointer string
	Err     error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf makes an Error at a JSON pointer into the definition.
func Errorf(pointer, format string, args ...any) error {
	return &Error{pointer, fmt.Errorf(format, args...)}
}

// Blame puts the skill's name, and its file and line if it has them, before an error.
func (d *Definition) Blame(err error) error {
	if d.Name != "" {
		err = fmt.Errorf("skill %s: %w", d.Name, err)
	}
	if !d.InFile() {
		return err
	}
	pointer := ""
	if mistake, ok := errors.AsType[*Error](err); ok {
		pointer = mistake.Pointer
	}
	return fmt.Errorf("%s: %w", d.file.locate(d.item, pointer), err)
}

// Parse reads and checks one definition. On an error it still returns as much
// of it as names the skill.
func Parse(data jsontext.Value) (*Definition, error) {
	d := &Definition{Kind: Tool}
	if data.Kind() != '{' {
		return d, errors.New("a skill is a mapping with a name, such as {name: order_search, ...}")
	}
	if err := json.Unmarshal(data, d, json.RejectUnknownMembers(true), wholeNumbers); err != nil {
		return d, explain(err)
	}
	d.Kind, d.Auth = Kind(strings.ToLower(string(d.Kind))), strings.ToLower(d.Auth)
	if d.Schema.Kind() == '"' {
		d.Schema = jsontext.Value(rawjson.Raw(d.Schema).Text())
	} else if d.Schema.Kind() == 'n' {
		d.Schema = nil
	}
	if err := d.parseRequirements(); err != nil {
		return d, err
	}
	return d, cmp.Or(d.check(), d.Controls.check())
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// CheckName says why text cannot be the name of a tool that the gateway makes.
func CheckName(pointer, text string) error {
	if !toolName.MatchString(text) || strings.Trim(text, ".") == "" || text == "execute" {
		return Errorf(pointer, "a tool's name is 1 to 128 letters, digits, _, - and dots, and not `execute`")
	}
	return nil
}

const maxTimeoutMS = 24 * 60 * 60 * 1000

func (d *Definition) check() error {
	switch {
	case d.Name == "" && d.ID == "":
		return errors.New("a skill needs a name")
	case !slices.Contains([]Kind{Tool, Prompt, Resource}, d.Kind):
		return Errorf("/kind", "kind is tool, prompt or resource, not %+.40q", d.Kind)
	case d.Modes != nil && len(d.Modes) == 0:
		return Errorf("/modes", "modes is empty, so no call could run; list strict, adaptive or none")
	case d.TimeoutMS < 0 || d.TimeoutMS > maxTimeoutMS,
		d.Capability != nil && (d.Capability.TimeoutMS < 0 || d.Capability.TimeoutMS > maxTimeoutMS):
		return Errorf("/timeout_ms", "timeout_ms is from 1 to %d", maxTimeoutMS)
	case d.Schema != nil && (d.Schema.Kind() != '{' || !d.Schema.IsValid()):
		return Errorf("/schema", "schema is a JSON Schema object, or a string that holds one")
	case d.Search != nil && d.Kind != Tool:
		return Errorf("/search", "only a tool can have search")
	case d.Search != nil:
		return d.Search.check()
	}
	return nil
}

func (s *Search) check() error {
	if s.Collection == "" {
		return Errorf("/search", "search needs a collection, as in {collection: orders}")
	}
	if s.Limit < 0 || s.Limit > MaxHits {
		return Errorf("/search/limit", "search.limit is from 1 to %d", MaxHits)
	}
	if err := s.Tuning().Validate(); err != nil {
		return &Error{"/search", err}
	}
	if s.Rerank != nil {
		if address, err := url.Parse(s.Rerank.URL); err != nil || address.Host == "" || !strings.HasPrefix(address.Scheme, "http") {
			return Errorf("/search/rerank", "rerank needs a url that begins with http:// or https://")
		}
	}
	return nil
}
