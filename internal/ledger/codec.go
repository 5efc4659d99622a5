package ledger

import (
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/policy"
)

var errDamaged = errors.New("the ledger is damaged: restore a backup or, on SQLite, move " + FileName + " away to start a new one")

// frame is one stored record: four bytes of length, eight of sequence number,
// and then its members in the order of codec.head and codec.body.
type frame []byte

const frameHeader = 12

func (f frame) seq() int64       { return int64(binary.BigEndian.Uint64(f[4:])) }
func (f frame) setSeq(seq int64) { binary.BigEndian.PutUint64(f[4:], uint64(seq)) }

func appendFrame(to []byte, r *Record) []byte {
	c := codec{data: append(to, make([]byte, frameHeader)...)}
	c.head(r)
	c.body(r)
	binary.BigEndian.PutUint32(c.data[len(to):], uint32(len(c.data)-len(to)))
	return c.data
}

// frames splits a run of frames. What is left of a damaged run comes last, as
// a frame that does not decode.
func frames(run []byte) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		for len(run) > 0 {
			size := 0
			if len(run) >= frameHeader {
				size = int(binary.BigEndian.Uint32(run))
			}
			if size < frameHeader || size > len(run) {
				yield(nil)
				return
			}
			if !yield(run[:size]) {
				return
			}
			run = run[size:]
		}
	}
}

// readHead decodes only the members that queries select by.
func (f frame) readHead(into *Record) error {
	if len(f) < frameHeader {
		return errDamaged
	}
	c := codec{data: f[frameHeader:], reading: true}
	into.Seq = f.seq()
	c.head(into)
	return c.err
}

func (f frame) read() (Record, error) {
	if len(f) < frameHeader {
		return Record{}, errDamaged
	}
	r, c := Record{Seq: f.seq()}, codec{data: f[frameHeader:], reading: true}
	c.head(&r)
	c.body(&r)
	return r, c.err
}

// codec writes a record to data or reads one from it, so that the order of the
// members is stated once. That order is the format on disk.
type codec struct {
	data    []byte
	reading bool
	err     error
}

func (c *codec) head(r *Record) {
	if micros := c.number(uint64(r.Time.UnixMicro())); c.reading {
		r.Time = time.UnixMicro(int64(micros)).UTC()
	}
	c.elapsed(&r.Duration)
	c.texts(&r.ContextID, &r.Realm, &r.Tenant, &r.Subject, &r.Outcome, &r.Skill)
}

func (c *codec) body(r *Record) {
	c.texts(&r.Credential, &r.KeyID, &r.Door, &r.Method, &r.Upstream, (*string)(&r.Mode))
	for i := range sized(c, (*[]policy.Field)(&r.Fields)) {
		field := &r.Fields[i]
		c.texts(&field.Name, (*string)(&field.Source), &field.Scope)
		c.value(&field.Value)
		c.value(&field.CoercedFrom)
	}
	c.list(&r.AppliedFilters)
	c.texts(&r.Message, &r.Receipt)
	c.problems(&r.Problems)
	c.problems(&r.Reported)
	c.value(&r.Arguments)
	c.value(&r.Result)
	c.list(&r.Oversize)
	c.texts(&r.TraceID)
	for _, stage := range []*Stage{&r.Stages.Identify, &r.Stages.Decide, &r.Stages.Search, &r.Stages.Upstream} {
		c.elapsed(&stage.Start)
		c.elapsed(&stage.Duration)
	}
}

func (c *codec) problems(p *policy.Problems) {
	c.list(&p.MissingFields)
	for i := range sized(c, &p.InvalidTypes) {
		wrong := &p.InvalidTypes[i]
		c.texts(&wrong.Field, &wrong.Expected, &wrong.Actual)
	}
	c.list(&p.UnknownFields)
}

// number writes n and returns it, or returns the next number.
func (c *codec) number(n uint64) uint64 {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, n)
		return n
	}
	n, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.data, c.err = nil, errDamaged
		return 0
	}
	c.data = c.data[size:]
	return n
}

// length is number for a count of things that take at least a byte each.
func (c *codec) length(n int) int {
	count := c.number(uint64(n))
	if c.reading && count > uint64(len(c.data)) {
		c.data, c.err = nil, errDamaged
		return 0
	}
	return int(count)
}

func (c *codec) elapsed(e *Elapsed) {
	const unit = Elapsed(time.Microsecond)
	if micros := c.number(uint64(max(*e+unit-1, 0) / unit)); c.reading {
		*e = Elapsed(micros) * unit
	}
}

func (c *codec) texts(texts ...*string) {
	for _, text := range texts {
		size := c.length(len(*text))
		if !c.reading {
			c.data = append(c.data, *text...)
			continue
		}
		if *text != string(c.data[:size]) { // a scan meets the same text again and again
			*text = string(c.data[:size])
		}
		c.data = c.data[size:]
	}
}

func (c *codec) value(value *jsontext.Value) {
	if size := c.length(len(*value)); !c.reading {
		c.data = append(c.data, *value...)
	} else {
		*value, c.data = append(jsontext.Value(nil), c.data[:size]...), c.data[size:]
	}
}

func (c *codec) list(list *[]string) {
	for i := range sized(c, list) {
		c.texts(&(*list)[i])
	}
}

// sized codes a list's length and returns it. When reading, it makes the list.
func sized[T any](c *codec, list *[]T) int {
	count := c.length(len(*list))
	if c.reading && count > 0 {
		*list = make([]T, count)
	}
	return count
}
