package gateway

import (
	"cmp"
	"context"
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/policy"
)

var errNotPersistent = fault.New(fault.ContextConflict,
	"this id names a context that is not persistent, and a lifetime cannot be extended; use a new id")

// scope is where the call asks that its values be pinned.
func (f *flight) scope() contexts.Scope {
	if f.declared != nil {
		return f.declared.Scope
	} else if f.namedID != "" {
		return contexts.Task
	}
	return scopeRequest
}

// scopeWithin is scope, except that an id which names only a session's context
// goes on naming that. A durable one beside it would start its life afresh.
func (f *flight) scopeWithin(s *stored) (contexts.Scope, error) {
	scope := f.scope()
	namesSession := s.durable == nil && s.session != nil && s.session.Name() == f.namedID
	switch {
	case scope == contexts.Task && namesSession:
		return contexts.Session, nil
	case scope == contexts.Persistent && namesSession:
		return scope, errNotPersistent
	case scope == contexts.Persistent:
		return scope, f.Policy.CheckPartition(f.identity)
	}
	return scope, nil
}

// pin stores what the call adds to its context, and narrows the call's
// payload to what the context allows.
func (f *flight) pin(ctx context.Context, s *stored, pins policy.Fields) error {
	sent := f.payload.Payload
	scope, err := f.scopeWithin(s)
	if err = cmp.Or(err, f.narrowPayload(sent, s)); err != nil || scope == scopeRequest {
		return err
	}
	key, record := f.durableKey(), &s.durable
	if scope == contexts.Session {
		key, record = f.sessionKey(), &s.session
	} else if s.session != nil { // what the session holds is still new to the durable context
		for _, field := range f.request {
			if value := s.session.Fields[field.Name]; value != nil {
				pins = append(pins, policy.Field{Name: field.Name, Value: value})
			}
		}
	}
	change := func(current *contexts.Record) (*contexts.Record, error) { return f.extend(current, scope, pins, sent) }
	changed, err := change(*record)
	if err == nil && changed != *record {
		if err = f.checkSQLPayload(ctx, sent); err == nil && *record == nil {
			*record, err = f.Contexts.Create(ctx, key, f.now, changed, change)
		} else if err == nil {
			*record, err = f.Contexts.Update(ctx, key, f.now, change)
		}
		err = cmp.Or(err, f.narrowPayload(sent, s)) // another first use may have won, with a narrower one
	}
	if err == nil && f.scope() == contexts.Session {
		return f.noteSessionContext(ctx)
	}
	return err
}

// extend returns current if the call adds nothing to it, and else a copy that
// holds what it adds.
func (f *flight) extend(current *contexts.Record, scope contexts.Scope, pins policy.Fields, payload sqltools.Payload) (*contexts.Record, error) {
	d := draft{Record: contexts.Record{Scope: scope, Expires: f.expiry(scope)}, changed: true}
	if current != nil {
		if scope == contexts.Persistent && current.Scope != scope {
			return nil, errNotPersistent
		}
		expires := d.Expires
		d = draft{Record: *current}
		d.Shared = current.Shared && current.Owner == f.owner
		if f.askedLifetime() > 0 && (d.Expires.IsZero() || expires.Before(d.Expires)) {
			d.Expires, d.changed = expires, true
		}
	}
	if f.declared != nil && f.declared.Shared != nil && (current == nil || current.Owner == f.owner) && d.Shared != *f.declared.Shared {
		d.Shared, d.changed = *f.declared.Shared, true
	}
	if err := cmp.Or(d.addValues(pins, f.notes), d.addPayload(payload)); err != nil {
		return nil, err
	} else if !d.changed {
		return current, nil
	}
	return new(d.Record), nil
}

// draft is a copy of a record, whose maps are the original's until it sets a value.
type draft struct {
	contexts.Record
	changed, cloned bool
}

func (d *draft) set(values *map[string]jsontext.Value, field policy.Field) {
	if !d.cloned {
		d.Fields, d.Notes, d.changed, d.cloned = maps.Clone(d.Fields), maps.Clone(d.Notes), true, true
	}
	if *values == nil {
		*values = map[string]jsontext.Value{}
	}
	(*values)[field.Name] = field.Value
}

func (d *draft) addValues(pins, notes policy.Fields) error {
	for _, field := range pins {
		if pinned := d.Fields[field.Name]; pinned == nil {
			d.set(&d.Fields, field)
		} else if !rawjson.Equal(rawjson.Raw(pinned), rawjson.Raw(field.Value)) {
			return policy.PinnedConflict(field.Name)
		}
	}
	for _, note := range notes {
		if !rawjson.Equal(rawjson.Raw(d.Notes[note.Name]), rawjson.Raw(note.Value)) {
			d.set(&d.Notes, note)
		}
	}
	if max(len(d.Fields), len(d.Notes)) > policy.MaxFields {
		return invalid("a context holds at most %d fields and as many notes", policy.MaxFields)
	}
	return nil
}

// addPayload pins the first payload, and the first resources if that had none.
func (d *draft) addPayload(sent sqltools.Payload) error {
	if sent.IsZero() {
		return nil
	}
	if d.Payload != nil {
		var held sqltools.Payload
		if err := rawjson.Raw(d.Payload).Decode(&held); err != nil || held.Resources != nil || sent.Resources == nil {
			return err
		}
		sent.Constraints = held.Constraints
	}
	d.Payload, d.changed = rawjson.From(sent).Bytes(), true
	return nil
}

// narrowPayload sets the call's payload to what was sent, within the stored ones.
func (f *flight) narrowPayload(sent sqltools.Payload, s *stored) (err error) {
	var allowed sqltools.Payload
	for _, record := range []*contexts.Record{s.durable, s.session} {
		if record == nil || record.Payload == nil {
			continue
		}
		var layer sqltools.Payload
		if err := rawjson.Raw(record.Payload).Decode(&layer); err != nil {
			return err
		}
		if allowed, err = sqltools.Intersect(allowed, layer); err != nil {
			return err
		}
	}
	if f.payload.Payload = allowed; !sent.IsZero() {
		f.payload.Payload, err = sqltools.Narrow(allowed, sent)
	}
	return err
}
