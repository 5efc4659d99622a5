package web

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// slowClient takes that long over each write.
type slowClient struct {
	*httptest.ResponseRecorder
	delay    time.Duration
	deadline time.Time
}

func (c *slowClient) SetWriteDeadline(deadline time.Time) error {
	c.deadline = deadline
	return nil
}

func (c *slowClient) Write(data []byte) (int, error) {
	if time.Sleep(c.delay); !c.deadline.IsZero() && time.Now().After(c.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	return c.ResponseRecorder.Write(data)
}

func TestASlowClientIsServedAndAStalledOneIsNot(t *testing.T) {
	body := make([]byte, 3*writePart)
	synctest.Test(t, func(t *testing.T) {
		for delay, taken := range map[time.Duration]int{writeTimeout - time.Second: len(body), writeTimeout + time.Second: 0} {
			whole, stream := &slowClient{ResponseRecorder: httptest.NewRecorder(), delay: delay}, &slowClient{ResponseRecorder: httptest.NewRecorder(), delay: delay}
			WriteJSON(whole, http.StatusOK, body)
			err := WriteNow(stream, body)
			if whole.Body.Len() != taken || stream.Body.Len() != taken || (err == nil) != (taken > 0) {
				t.Errorf("at %v a part, %d and %d bytes were sent: %v", delay, whole.Body.Len(), stream.Body.Len(), err)
			} else if err == nil && !stream.deadline.IsZero() {
				t.Error("a quiet stream has a deadline")
			}
		}
	})
}
