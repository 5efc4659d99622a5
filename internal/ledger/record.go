package ledger

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/policy"
)

// The outcomes of a call that was answered. Any other is an error code.
const (
	OK            = "ok"
	ToolError     = "tool_error"
	InputRequired = "input_required"
	Task          = "task"
)

// Record is one call. Whatever is sensitive must be masked before it is appended.
type Record struct {
	// Seq is the record's place in the ledger, which gives it. It rises in the
	// order that calls ended, and serves as a cursor. It is cleared for a tenant.
	Seq int64 `json:"seq,omitzero"`
	// Time is when the call began. Times are kept to the microsecond.
	Time      time.Time `json:"time"`
	ContextID string    `json:"context_id"`
	TraceID   string    `json:"trace_id,omitempty"`

	Realm   string `json:"realm,omitempty"`
	Tenant  string `json:"tenant,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Credential is the kind of credential, such as token, and KeyID names an API key.
	Credential string `json:"credential,omitempty"`
	KeyID      string `json:"key_id,omitempty"`

	Door     string `json:"door,omitempty"`
	Method   string `json:"method"`
	Skill    string `json:"skill,omitempty"`
	Upstream string `json:"upstream,omitempty"`

	Mode           policy.Mode   `json:"mode,omitempty"`
	Fields         policy.Fields `json:"fields"`
	AppliedFilters []string      `json:"applied_filters,omitempty"`

	Outcome string `json:"outcome"`
	// Message and Problems say why the call was refused or failed.
	Message string `json:"message,omitempty"`
	policy.Problems
	// Reported is what report_only let through.
	Reported policy.Problems `json:"report_only,omitzero"`

	Duration Elapsed `json:"duration_ms"`
	Stages   Stages  `json:"stages"`

	// Arguments and Result are kept only if the Config asks for them. Oversize
	// names the members that were cut short or left out for their size.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Result    jsontext.Value `json:"result,omitzero"`
	Oversize  []string       `json:"oversize,omitempty"`
	Receipt   string         `json:"receipt,omitempty"`
}

// Refused reports whether the call ended in an error of the gateway or the protocol.
func (r *Record) Refused() bool {
	return r.Outcome != OK && r.Outcome != ToolError && r.Outcome != InputRequired && r.Outcome != Task
}

func (r *Record) throttled() bool { return r.Outcome == string(fault.RateLimited) }

// Stages is where a call's time went. A stage that it did not reach is zero.
type Stages struct {
	Identify Stage `json:"identify,omitzero"`
	Decide   Stage `json:"decide,omitzero"`
	Search   Stage `json:"search,omitzero"`
	Upstream Stage `json:"upstream,omitzero"`
}

// Stage is a part of a call. Start counts from the record's Time.
type Stage struct {
	Start    Elapsed `json:"start_ms"`
	Duration Elapsed `json:"duration_ms"`
}

// Add counts the time between two offsets from the call's start. A stage that
// runs twice keeps its first start.
func (s *Stage) Add(from, to time.Duration) {
	if *s == (Stage{}) {
		s.Start = Elapsed(from)
	}
	s.Duration += Elapsed(to - from)
}

// Elapsed is a duration whose JSON form is a number of milliseconds.
type Elapsed time.Duration

// MarshalJSON writes milliseconds.
func (e Elapsed) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(e)/float64(time.Millisecond), 'f', -1, 64), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (e *Elapsed) UnmarshalJSON(data []byte) error {
	parsed, err := time.ParseDuration(string(data) + "ms")
	*e = Elapsed(parsed)
	return err
}
