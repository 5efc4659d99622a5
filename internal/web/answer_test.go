package web

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
)

func TestAnAnswerOfUnknownLengthKeepsOnlyTheRoomThatItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 2 * smallAnswer
		served, serve := context.WithCancel(t.Context())
		read := func(limit int64, served <-chan struct{}) *Meter {
			response := &http.Response{ContentLength: -1, Body: io.NopCloser(bytes.NewReader(make([]byte, size)))}
			meter := NewMeter(t.Context(), response, &Recipient{Caller{Subject: "ann"}, served}, limit)
			if n, err := io.Copy(io.Discard, &meter); n != size || err != nil {
				t.Errorf("read %d bytes: %v", n, err)
			}
			return &meter
		}
		done := make(chan struct{}, 1)
		begin := func(limit int64) {
			go func() {
				read(limit, make(chan struct{})).Keep(0)
				done <- struct{}{}
			}()
		}
		wantDone := func(want bool, when string) {
			t.Helper()
			if synctest.Wait(); (len(done) == 1) != want {
				t.Fatalf("%s, the next answer had room: %t", when, !want)
			} else if want {
				<-done
			}
		}
		first := read(answersPerCaller, served.Done())
		begin(size)
		wantDone(false, "while the first is read")
		first.Keep(size)
		wantDone(true, "once its length is known")
		read(answersPerCaller, served.Done()).Keep(size) // the same request does not wait for itself
		begin(answersPerCaller)
		wantDone(false, "while the first is sent")
		serve()
		if wantDone(true, "once the first has been served"); len(answers.shares) > 0 {
			t.Error("room is still held")
		}
	})
}
