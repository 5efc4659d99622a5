package mcpdoor

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

const (
	sessionPurpose = "mcp session"
	// sessionLife is how long an id works, and so how long its deletion is remembered.
	sessionLife = 30 * 24 * time.Hour
)

// ticket is what initialize settled. Sealed, it is the session's id, so a
// session needs no storage and survives a restart.
type ticket struct {
	Session      gateway.Session `json:"s"`
	Revision     string          `json:"r"`
	Capabilities jsontext.Value  `json:"c,omitzero"` // the client's, in the modern shape
	Info         jsontext.Value  `json:"i,omitzero"`
	ServesTasks  bool            `json:"t,omitzero"` // the tasks capability was announced
	KnowsTasks   bool            `json:"k,omitzero"` // the client declared its own
	Replica      string          `json:"p,omitzero"` // where it was opened
	Expires      int64           `json:"e"`
}

func bearer(credential *identity.Credential) string {
	return identity.Owner{Realm: credential.Realm, Subject: credential.Subject}.Key()
}

func (x *exchange) sealTicket(t *ticket) string {
	t.Replica, t.Expires = x.door.options.Holds.Self(), time.Now().Add(sessionLife).Unix()
	return x.door.options.Sealer.Seal(sessionPurpose, bearer(x.Credential), rawjson.From(t).Bytes())
}

func (x *exchange) openTicket(id string) (*ticket, error) {
	var t ticket
	payload, genuine := x.door.options.Sealer.Open(sessionPurpose, bearer(x.Credential), id)
	if !genuine || json.Unmarshal(payload, &t) != nil || time.Now().Unix() >= t.Expires {
		return nil, sessionNotFound()
	}
	return &t, nil
}

// withAnySession runs serve with the session that the request's header names,
// or with nil if it names none. Another replica's session is served there.
func (x *exchange) withAnySession(serve func(*session) error) error {
	id := x.header(mcp.HeaderSession)
	if id == "" {
		return serve(nil)
	}
	s := x.door.sessions.find(id, x.Credential)
	if s == nil {
		return x.revive(id, serve)
	}
	defer x.door.sessions.release(s)
	if s.pipe != nil {
		return sessionNotFound()
	} else if x.Link != nil {
		if here, err := x.reachSession(s.ticket.Load(), s); !here {
			return err
		}
	}
	return serve(s)
}

// revive makes a session that is not in memory from its id.
func (x *exchange) revive(id string, serve func(*session) error) error {
	t, err := x.openTicket(id)
	if err != nil {
		return err
	} else if here, err := x.reachSession(t, nil); !here {
		return err
	}
	s, err := x.door.sessions.admit(newSession(id, t, x.Credential))
	if err != nil {
		return err
	}
	defer x.door.sessions.release(s)
	return serve(s)
}

// inSession serves a GET or DELETE, for which a request without a message
// stands.
func (x *exchange) inSession(serve func(*request) error) error {
	if version := x.header(mcp.HeaderVersion); version != "" && !isLegacy(version) {
		return x.reject(nil, unsupportedVersion(version))
	}
	return x.withAnySession(func(s *session) error {
		if s == nil {
			return fault.New(fault.InvalidRequest, "send the %s header that initialize returned", mcp.HeaderSession)
		}
		r := x.bareRequest()
		r.join(s)
		if err := r.checkSession(); err != nil {
			return err
		}
		return serve(r)
	})
}

func (x *exchange) bareRequest() *request { return &request{x: x, source: []byte("{}")} }

// checkSession asks the pipeline whether the request may touch its session.
func (r *request) checkSession() error {
	if r.session == nil {
		return nil
	}
	call := r.newCall(r.Method, r.freshParams())
	err := r.x.Pipeline.CheckSession(&call)
	if fault.Is(err, fault.NotFound) {
		return sessionNotFound()
	}
	return err
}

func (x *exchange) deleteSession(r *request) error {
	if err := r.endSession(x.Pipeline); err != nil {
		return err
	} else if err := x.door.options.Holds.End(context.WithoutCancel(x.Request.Context()), r.ticket.hold()); err != nil {
		return err
	}
	x.door.sessions.end(r.session)
	x.Writer.WriteHeader(http.StatusNoContent)
	return nil
}

func (r *request) endSession(pipeline Pipeline) error {
	call := r.newCall("", rawjson.Object())
	return pipeline.EndSession(context.WithoutCancel(r.x.Request.Context()), &call)
}
