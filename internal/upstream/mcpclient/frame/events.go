package frame

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// fieldRoom is what a line may hold beside its data.
const fieldRoom = len("\ufeffdata: ")

// Event is a server-sent event. Its data belongs to the caller.
type Event struct {
	Type   string // "" for the default type, message
	Data   []byte
	Memory *Memory // of the data, if that can be used again
}

// Position is what a client needs to resume an event stream.
type Position struct {
	LastID string
	Retry  time.Duration
}

// Event returns the next event that has data, and keeps position up to date.
// An event that lacks only its closing blank line counts, but its id does not.
func (r *Reader) Event(position *Position) (Event, error) {
	var event Event
	for id, hasData := position.LastID, false; ; {
		line, err := r.line(r.limit + fieldRoom)
		if errors.Is(err, io.EOF) && len(event.Data) > 0 {
			return event, nil
		} else if err != nil {
			return Event{}, err
		}
		if len(line) == 0 {
			if position.LastID = id; len(event.Data) > 0 {
				return event, nil
			}
			event, hasData = Event{}, false
			continue
		}
		name, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("\ufeff")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(name) {
		case "data":
			if hasData {
				event.Data = append(event.Data, '\n')
			}
			if len(event.Data)+len(value) > r.limit {
				return Event{}, ErrTooLarge
			}
			if hasData {
				event.Data, event.Memory = append(event.Data, value...), nil
			} else {
				event.Data, event.Memory = r.keep(value)
			}
			hasData = true
		case "event":
			if event.Type = ""; string(value) != "message" {
				event.Type = string(value)
			}
		case "id":
			if bytes.IndexByte(value, 0) < 0 {
				id = string(value)
			}
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				position.Retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}
