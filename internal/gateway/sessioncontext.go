package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Where the revision has no sessions, a session context is stored under its
// id. In an MCP session it is stored under [contexts.InSession], and the
// session's own record lists them, the most recently declared last.

const maxSessionContexts = 256

func (f *flight) sessionKeyOf(id string) contexts.Key {
	if f.call.Session != nil {
		return contexts.InSession(f.owner, id, f.call.Session.ContextID)
	}
	return contexts.Key{Owner: f.owner, ID: id, Session: true}
}

// sessionID is the id by which the call names a session context, if any.
func (f *flight) sessionID() string {
	if f.declared != nil && f.declared.ID != nil {
		return *f.declared.ID
	} else if f.namedID == "" && f.scope() == contexts.Session {
		return f.call.Session.ContextID
	}
	return f.namedID
}

func (f *flight) sessionKey() contexts.Key { return f.sessionKeyOf(f.sessionID()) }

// firstSessionKey is where the search for the call's session context begins.
func (f *flight) firstSessionKey() contexts.Key {
	if f.call.Session != nil {
		return f.sessionKeyOf("")
	}
	return f.sessionKey()
}

// loadSession goes on from the answer for firstSessionKey to the session context
// that the call names, or else the one last declared in its MCP session. One that
// has expired refuses the call, which would otherwise run without the values and
// limits that its caller counts on.
func (f *flight) loadSession(ctx context.Context, first *contexts.Record, err error) (*contexts.Record, error) {
	if f.call.Session == nil {
		return first, err
	}
	ids, err := sessionList(first, err)
	if len(ids) == 0 {
		return nil, err
	}
	id := f.sessionID()
	if !slices.Contains(ids, id) && f.scope() != contexts.Session {
		id = ids[len(ids)-1]
	}
	return f.Contexts.Get(ctx, f.sessionKeyOf(id), f.now)
}

func (f *flight) sessionContexts(ctx context.Context) ([]string, error) {
	return sessionList(f.Contexts.Get(ctx, f.sessionKeyOf(""), f.now))
}

// sessionList reads the answer for a session's own record.
func sessionList(list *contexts.Record, err error) ([]string, error) {
	if err != nil && fault.Is(err, fault.ContextExpired) {
		return nil, ErrForeignSession
	}
	return listedIDs(list), err
}

func listedIDs(list *contexts.Record) []string {
	if list == nil {
		return nil
	}
	return strings.Fields(rawjson.Raw(list.Payload).Text())
}

// noteSessionContext makes the call's session context the session's latest.
func (f *flight) noteSessionContext(ctx context.Context) error {
	if f.call.Session == nil {
		return nil
	}
	id := f.sessionID()
	if ids, err := f.sessionContexts(ctx); err != nil || len(ids) > 0 && ids[len(ids)-1] == id {
		return err
	}
	_, err := f.Contexts.Update(ctx, f.sessionKeyOf(""), f.now, func(current *contexts.Record) (*contexts.Record, error) {
		ids := append(slices.DeleteFunc(listedIDs(current), func(other string) bool { return other == id }), id)
		if len(ids) > maxSessionContexts {
			return nil, fault.New(fault.RateLimited, "a session holds at most %d session contexts; start a new session", maxSessionContexts)
		}
		list := rawjson.String(strings.Join(ids, " ")).Bytes()
		return &contexts.Record{Scope: contexts.Session, Payload: list, Expires: f.now.Add(maxSessionLife)}, nil
	})
	return err
}

// maxSessionLife is how long a session that has declared a context can last.
const maxSessionLife = 30 * 24 * time.Hour

func (f *flight) endSessionContexts(ctx context.Context) error {
	ids, err := f.sessionContexts(ctx)
	if len(ids) == 0 {
		return err
	}
	for _, id := range append(ids, "") {
		err = cmp.Or(err, f.endIfLive(ctx, f.sessionKeyOf(id)))
	}
	return err
}

func (f *flight) endIfLive(ctx context.Context, key contexts.Key) error {
	err := f.Contexts.End(ctx, key, f.now)
	if fault.Is(err, fault.NotFound) || fault.Is(err, fault.ContextExpired) {
		return nil
	}
	return err
}
