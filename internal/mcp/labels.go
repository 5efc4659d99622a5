package mcp

import "net/http"

// Labels are the headers that tell an upstream which task and trace a request belongs to.
type Labels struct {
	ContextID, Mode                  string
	Traceparent, Tracestate, Baggage string
}

// AddTo sets those that are not empty.
func (l *Labels) AddTo(header http.Header) {
	values := []string{l.ContextID, l.Mode, l.Traceparent, l.Tracestate, l.Baggage}
	for i, name := range []string{HeaderContextID, HeaderContextMode, "Traceparent", "Tracestate", "Baggage"} {
		if values[i] != "" {
			header[name] = values[i : i+1 : i+1]
		}
	}
}
