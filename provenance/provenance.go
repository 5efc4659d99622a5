// Package provenance is the account that the gateway attaches to each answer:
// which context it applied, and where each value came from.
package provenance

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
)

// The keys of the account: top level on REST, in the result's _meta on MCP.
const (
	BlockKey = "context_provenance"
	UsedKey  = "context_used"
)

// Block states what the gateway did for one call, and nothing else.
type Block struct {
	ContextID string        `json:"context_id"`
	Mode      policy.Mode   `json:"mode"`
	Skill     string        `json:"skill"`
	TraceID   string        `json:"trace_id"`
	Fields    policy.Fields `json:"fields"`
	// Notes are the context's free notes, which nothing enforces.
	Notes policy.Fields `json:"notes,omitempty"`
	// AppliedFilters names the fields that filtered a search or were written
	// into the arguments.
	AppliedFilters []string `json:"applied_filters"`
	// TimeRange is the instants that a time range stood for.
	TimeRange *policy.TimeRange `json:"time_range,omitzero"`

	RelevanceThreshold *float64 `json:"relevance_threshold,omitzero"`
	// TotalMatched counts after filters, and before threshold and limit.
	TotalMatched *int `json:"total_matched,omitzero"`
	// Rerank is Reranked or RerankFailed, if the skill has a reranker.
	Rerank string `json:"rerank,omitempty"`
	// SQL is what a built-in SQLite tool reports of its resources and limits.
	SQL jsontext.Value `json:"sql,omitzero"`
	// Receipt is a JWS over the rest of the block, the arguments and the result.
	Receipt string `json:"receipt,omitempty"`
}

// usualSize is room for a block's JSON, beside that for each of its fields.
const usualSize, usualFieldSize = 256, 64

// JSON is the block as callers get it. It is written out by hand, since every
// call needs it and reflection would take as long as the decision does.
func (b *Block) JSON() jsontext.Value {
	out := append(make([]byte, 0, usualSize+usualFieldSize*len(b.Fields)), '{')
	text := func(name, value string) { out = rawjson.AppendString(rawjson.AppendName(out, name), value) }
	other := func(name string, value any) { out = rawjson.From(value).Append(rawjson.AppendName(out, name)) }
	text("context_id", b.ContextID)
	text("mode", string(b.Mode))
	text("skill", b.Skill)
	text("trace_id", b.TraceID)
	if out = b.Fields.Append(append(out, `,"fields":`...)); len(b.Notes) > 0 {
		out = b.Notes.Append(append(out, `,"notes":`...))
	}
	out = append(out, `,"applied_filters":[`...)
	for i, name := range b.AppliedFilters {
		if i > 0 {
			out = append(out, ',')
		}
		out = rawjson.AppendString(out, name)
	}
	if out = append(out, ']'); b.TimeRange != nil {
		other("time_range", b.TimeRange)
	}
	if b.RelevanceThreshold != nil {
		other("relevance_threshold", b.RelevanceThreshold)
	}
	if b.TotalMatched != nil {
		other("total_matched", b.TotalMatched)
	}
	if b.Rerank != "" {
		text("rerank", b.Rerank)
	}
	if b.SQL != nil {
		other("sql", b.SQL)
	}
	if b.Receipt != "" {
		text("receipt", b.Receipt)
	}
	return append(out, '}')
}

// The values of Block.Rerank.
const (
	Reranked     = "applied"
	RerankFailed = "failed: the order is BM25's"
)

// Used is the value of context_used: the defaults that were filled. It is nil
// unless the mode is adaptive.
func (b *Block) Used() jsontext.Value {
	if b.Mode != policy.Adaptive {
		return nil
	}
	used := map[string]jsontext.Value{}
	for _, field := range b.Fields {
		if field.Source == policy.FromDefault {
			used[field.Name], used["reason"] = field.Value, jsontext.Value(`"fallback_to_default"`)
		}
	}
	encoded, _ := json.Marshal(used, json.Deterministic(true)) // the values are valid JSON
	return encoded
}

// Notice tells the model of the defaults that were filled. It is "" if none were.
func (b *Block) Notice() string {
	var filled []string
	for _, field := range b.Fields {
		if field.Source == policy.FromDefault {
			filled = append(filled, fmt.Sprintf("%s=%s", field.Name, field.Value))
		}
	}
	if filled == nil {
		return ""
	}
	return "Context defaults were used: " + strings.Join(filled, ", ") + "."
}
