package gateway

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/contexts"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
)

// stored is what a call inherits: its durable context, then its session's.
type stored struct {
	durable, session *contexts.Record
	fields           policy.Fields
	today            time.Time
}

func (f *flight) durableKey() contexts.Key { return contexts.Key{Owner: f.owner, ID: f.namedID} }

func (f *flight) loadStored(ctx context.Context) (s stored, err error) {
	durable, first := contexts.Lookup{Key: f.durableKey()}, contexts.Lookup{Key: f.firstSessionKey()}
	f.Contexts.GetBoth(ctx, f.now, &durable, &first)
	if s.durable = durable.Record; durable.Err != nil {
		return s, durable.Err
	}
	// A durable context outlives the session's that stood on it, unless the call asks for that.
	asked := f.scope() == contexts.Session || f.sessionID() != f.namedID
	s.session, err = f.loadSession(ctx, first.Record, first.Err)
	if err != nil && (s.durable == nil || asked || !fault.Is(err, fault.ContextExpired)) {
		return s, err
	}
	s.today = f.now
	for _, record := range []*contexts.Record{s.durable, s.session} {
		if record == nil {
			continue
		}
		if record.Scope != contexts.Persistent && record.Created.Before(s.today) {
			s.today = record.Created
		}
		for name, value := range record.Fields {
			if wider := s.fields.Get(name); wider == nil {
				s.fields = append(s.fields, storedField(record, name, value))
			} else if !rawjson.Equal(rawjson.Raw(wider.Value), rawjson.Raw(value)) {
				return s, policy.PinnedConflict(name)
			}
		}
	}
	return s, nil
}

func storedField(record *contexts.Record, name string, value jsontext.Value) policy.Field {
	field := policy.Field{Name: name, Value: value, Source: policy.FromStored}
	if record.Scope != contexts.Task {
		field.Scope = string(record.Scope)
	}
	return field
}

// promoteNotes makes fields of the stored notes that a skill declares. They were
// stored as notes because the skill came later, or is a registered one.
func (s *stored) promoteNotes(declared func(name string) bool) {
	for _, record := range []*contexts.Record{s.durable, s.session} {
		if record == nil {
			continue
		}
		for name, value := range record.Notes {
			if declared(name) && s.fields.Get(name) == nil {
				s.fields = append(s.fields, storedField(record, name, value))
			}
		}
	}
}

// notesWith lists the notes that a call sees. A narrower scope's replace a wider one's.
func (s *stored) notesWith(own policy.Fields) policy.Fields {
	notes := slices.Clone(own)
	for _, record := range []*contexts.Record{s.session, s.durable} {
		if record == nil || len(record.Notes) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(record.Notes)) {
			if notes.Get(name) == nil && s.fields.Get(name) == nil {
				notes = append(notes, storedField(record, name, record.Notes[name]))
			}
		}
	}
	return notes
}
