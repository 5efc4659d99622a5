// Package fault holds the gateway's one error type: a stable code, a message
// that is safe to show the caller, and a cause that only the log sees.
package fault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/ctxgate/ctxgate/policy"
)

// Code is the `error` member of an error answer.
type Code string

// The codes that callers can meet.
const (
	ValidationFailed  = Code(policy.ValidationFailed)
	InvalidRequest    = Code(policy.InvalidRequest)
	ContextForbidden  = Code(policy.Forbidden)
	ModeNotAllowed    = Code(policy.ModeNotAllowed)
	ContextConflict   = Code(policy.Conflict)
	ContextExpired    = Code("context_expired")
	Unauthenticated   = Code("unauthenticated")
	InsufficientScope = Code("insufficient_scope")
	OriginForbidden   = Code("origin_forbidden")
	NotFound          = Code("not_found")
	MethodNotAllowed  = Code("method_not_allowed")
	UnsupportedMedia  = Code("unsupported_media_type")
	TooLarge          = Code("too_large")
	RateLimited       = Code("rate_limited")
	UpstreamFailed    = Code("upstream_failed")
	ResultWithheld    = Code("result_withheld")
	Unavailable       = Code("unavailable")
	UpstreamTimeout   = Code("upstream_timeout")
)

var statuses = map[Code]int{
	ValidationFailed:  http.StatusBadRequest,
	InvalidRequest:    http.StatusBadRequest,
	ContextForbidden:  http.StatusForbidden,
	ModeNotAllowed:    http.StatusForbidden,
	ContextConflict:   http.StatusConflict,
	ContextExpired:    http.StatusGone,
	Unauthenticated:   http.StatusUnauthorized,
	InsufficientScope: http.StatusForbidden,
	OriginForbidden:   http.StatusForbidden,
	NotFound:          http.StatusNotFound,
	MethodNotAllowed:  http.StatusMethodNotAllowed,
	UnsupportedMedia:  http.StatusUnsupportedMediaType,
	TooLarge:          http.StatusRequestEntityTooLarge,
	RateLimited:       http.StatusTooManyRequests,
	UpstreamFailed:    http.StatusBadGateway,
	ResultWithheld:    http.StatusBadGateway,
	Unavailable:       http.StatusServiceUnavailable,
	UpstreamTimeout:   http.StatusGatewayTimeout,
}

// Status is the HTTP status that carries the code.
func (c Code) Status() int { return statuses[c] }

// Error is a refusal or failure. Its JSON form is the body of a REST error.
type Error struct {
	Code      Code   `json:"error"`
	Message   string `json:"message"`
	ContextID string `json:"context_id,omitempty"`
	policy.Problems

	Scopes     []string      `json:"required_scopes,omitempty"` // with InsufficientScope
	RetryAfter time.Duration `json:"-"`
	// Outage says that the gateway itself cannot serve for now, so that every door answers 503.
	Outage bool  `json:"-"`
	Cause  error `json:"-"`
}

// New makes an error whose message the caller will read.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NewOutage makes the error of a gateway that cannot serve for now.
func NewOutage(message string) *Error {
	return &Error{Code: Unavailable, Message: message + ": try again shortly", RetryAfter: time.Second, Outage: true}
}

// Because attaches the private cause.
func (e *Error) Because(cause error) *Error {
	e.Cause = cause
	return e
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + ": " + e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// From gives any error its public form, as a copy that the caller may change.
// The text of an error that was not written for callers stays in the cause.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		public := *known
		return &public
	}
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		return &Error{Code: Code(refusal.Kind), Message: refusal.Message, Problems: refusal.Problems}
	}
	if errors.Is(err, context.Canceled) {
		return New(Unavailable, "the call was cancelled").Because(err)
	}
	if isDiskFailure(err) {
		return NewOutage("the gateway cannot use its disk, which may be full").Because(err)
	}
	return New(Unavailable, "the gateway could not complete the call; its log has the cause").Because(err)
}

// isDiskFailure goes by the text of SQLite's errors, which is the same in both drivers.
func isDiskFailure(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		err != nil && (strings.Contains(err.Error(), "database or disk is full") || strings.Contains(err.Error(), "disk I/O error"))
}

// Is reports whether err's public form has the code.
func Is(err error, code Code) bool { return err != nil && From(err).Code == code }
