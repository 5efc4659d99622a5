package skill

import (
	"reflect"

	"github.com/ctxgate/ctxgate/internal/guard"
	"github.com/ctxgate/ctxgate/internal/rule"
)

// Controls are the operator's checks on a skill, beside its requirements.
type Controls struct {
	// Allow must hold of a call's claims, context and arguments.
	Allow rule.Rule `json:"allow,omitempty"`
	// Auth is TokenOnly if an API key is not enough.
	Auth string `json:"auth,omitempty"`
	// ReportOnly records a context that is not valid, and lets the call run.
	ReportOnly bool `json:"report_only,omitzero"`
	// Receipt has every answer signed.
	Receipt bool `json:"receipt,omitzero"`
	// ResultGuard says where results carry context fields, and ResultGuardAllows
	// which types of block may stand unchecked beside them.
	ResultGuard       guard.Spec `json:"result_guard,omitempty"`
	ResultGuardAllows []string   `json:"result_guard_allows,omitempty"`
	// Guard is those two, compiled.
	Guard *guard.Guard `json:"-"`
}

// TokenOnly is the one value of Auth.
const TokenOnly = "token"

// IsSet reports whether there is any control.
func (c *Controls) IsSet() bool { return !reflect.ValueOf(*c).IsZero() }

func (c *Controls) check() (err error) {
	if c.Auth != "" && c.Auth != TokenOnly {
		return Errorf("/auth", "auth is `token`, or absent to accept API keys too, and not %+.40q", c.Auth)
	}
	if c.Guard, err = guard.Compile(c.ResultGuard, c.ResultGuardAllows); err != nil {
		return &Error{"/result_guard", err}
	}
	return nil
}
