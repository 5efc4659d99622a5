//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

func TestAnUnreachableKeySetCostsOnlyTheTokensThatNeedIt(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]http.HandlerFunc{
		"hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"stalls":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"endless":  func(w http.ResponseWriter, _ *http.Request) { faultPour(w, `{"keys":[`, `{},`) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var down atomic.Bool
			issuer := testissuer.New(harness.Issuer, harness.Audience)
			provider := harness.NewService(t, func(w http.ResponseWriter, r *http.Request) {
				if down.Load() {
					outage(w, r)
				} else {
					issuer.ServeHTTP(w, r)
				}
			})
			g := harness.Start(t, fmt.Sprintf("auth keys\nauth jwt {\nissuer %s\naudience %s\njwks %s/keys\n}", harness.Issuer, harness.Audience, provider.URL), harness.Skills(jwtSkills))
			key := g.Bearer(accessRun(t, g, "keys create --owner ci"))
			known := g.Bearer(issuer.Token(harness.Claims{"sub": "bob"}))
			jwtCall(g.Bearer(issuer.Token(harness.Claims{"sub": "ann"})), "").Want(200, "")

			down.Store(true)
			issuer.Rotate()
			rotated := g.Bearer(issuer.Token(harness.Claims{"sub": "ann"}))
			refusal := jwtCall(rotated, "")
			refusal.refused(t, 503, `{"error":"unavailable"}`)
			harness.Contains(t, refusal.Get("message").Text()+refusal.Header.Get("Retry-After"), "issuer's keys", "5")
			g.AwaitLog("the issuer's keys cannot be loaded")
			jwtCall(known, "").Want(200, "")
			jwtCall(key, "").Want(200, "")

			down.Store(false)
			harness.AwaitAnswer(t, 200, func() harness.Reply { return jwtCall(rotated, "").Reply })
		})
	}
}
