//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

const (
	killSkills = `[{name: notes, search: {collection: notes}}]`
	// killBatch is the number of documents in an upload.
	killBatch = 40
)

// killWriter makes writes of one kind, each with a name of its own.
type killWriter struct {
	kind string
	// write reports whether the write was acknowledged.
	write func(name string) bool
	// stored reports whether it is there, and fails the test if only a part is.
	stored func(name string) bool

	acknowledged, unanswered []string
}

// killSend is a request that may get no answer. Any answer but success fails the test.
func killSend(t *testing.T, c harness.Caller, method, path, body string) bool {
	response, err := c.Open(context.Background(), method, path, body)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Errorf("%s was answered with %d %s", path, response.StatusCode, answer)
	}
	return response.StatusCode == http.StatusOK
}

func killDocuments(t *testing.T, tenant string, c harness.Caller) *killWriter {
	return &killWriter{kind: "uploads to " + tenant,
		write: func(name string) bool {
			return killSend(t, c, "POST", "/mcp/collections/notes/documents", retrievalCopies(name+"-", killBatch, name+" "+strings.Repeat("valve ", 50)))
		},
		stored: func(name string) bool {
			count := retrievalSearch(c, "notes", name).Want(200, "").Get("total_matched").Text()
			if count != "0" && count != fmt.Sprint(killBatch) {
				t.Errorf("%s of the %d documents of %s are there", count, killBatch, name)
			}
			return count != "0"
		}}
}

func killContexts(t *testing.T, c harness.Caller) *killWriter {
	return &killWriter{kind: "contexts",
		write: func(name string) bool {
			return killSend(t, c, "POST", "/mcp/contexts", fmt.Sprintf(`{"id":%q,"metadata":{"first":%[1]q,"last":%[1]q}}`, name))
		},
		stored: func(name string) bool {
			reply := c.Get("/mcp/contexts/" + name)
			return reply.Status != 404 && reply.Want(200, fmt.Sprintf(`{"notes":{"first":%q,"last":%[1]q}}`, name)).Status == 200
		}}
}

func killRegistrations(t *testing.T, c harness.Caller) *killWriter {
	return &killWriter{kind: "skills",
		write: func(name string) bool {
			return killSend(t, c, "POST", "/mcp/register", fmt.Sprintf(`{"id":%q,"description":"about %[1]s"}`, name))
		},
		stored: func(name string) bool {
			reply := c.Post("/mcp/route", searchFor(name)).Want(200, "")
			found := reply.Get("0.skill_id").Text() == name
			if found {
				reply.Want(200, `[{"description":"about `+name+`"}]`)
			}
			return found
		}}
}

// killKeys runs the command that makes keys, and kills it too when dying ends.
func killKeys(t *testing.T, g *harness.Gateway, dying func() context.Context) *killWriter {
	secrets := map[string]string{}
	return &killWriter{kind: "keys",
		write: func(name string) bool {
			var out, complaint strings.Builder
			create := g.Command("keys", "create", "--owner", name, "--tenant", "acme")
			create.Stdout, create.Stderr = &out, &complaint
			if err := create.Start(); err != nil {
				t.Error(err)
				return false
			}
			defer context.AfterFunc(dying(), func() { _ = create.Process.Kill() })()
			if create.Wait() != nil && create.ProcessState.Exited() {
				t.Errorf("keys create: %s", &complaint)
			}
			secrets[name] = strings.TrimSpace(out.String())
			return secrets[name] != ""
		},
		stored: func(name string) bool {
			return secrets[name] != "" && retrievalSearch(g.Bearer(secrets[name]), "notes", "x").Status == 200
		}}
}

// run writes until one write gets no answer.
func (w *killWriter) run(round int, progress *atomic.Int64, dying context.Context) {
	for dying.Err() == nil {
		name := fmt.Sprintf("r%dn%dx", round, len(w.acknowledged))
		if !w.write(name) {
			w.unanswered = append(w.unanswered, name)
			return
		}
		w.acknowledged = append(w.acknowledged, name)
		progress.Add(1)
	}
}

// verify looks at the writes whose names begin so.
func (w *killWriter) verify(t *testing.T, prefix string) {
	for _, name := range slices.Concat(w.unanswered, w.acknowledged) {
		if strings.HasPrefix(name, prefix) && !w.stored(name) && !slices.Contains(w.unanswered, name) {
			t.Errorf("%s: %s was acknowledged and is lost", w.kind, name)
		}
	}
}

func TestKillDuringWritesLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Tenants+"auth keys", harness.Skills(killSkills))
	forever := func(tenant string) harness.Caller { return g.As(tenant, "ann", "write:documents", "write:skills") }
	var dying context.Context
	writers := []*killWriter{
		killDocuments(t, "acme", forever("acme")), killDocuments(t, "globex", forever("globex")),
		killContexts(t, forever("acme")), killRegistrations(t, forever("acme")), killKeys(t, g, func() context.Context { return dying }),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for round := 0; round < *faultRounds && !t.Failed(); round++ {
		var die context.CancelFunc
		dying, die = context.WithCancel(t.Context())
		var running sync.WaitGroup
		progress := make([]atomic.Int64, len(writers))
		for i, w := range writers {
			running.Go(func() { w.run(round, &progress[i], dying) })
		}
		// Each writer in its turn decides the moment, so that each has writes to lose.
		deciding, enough := &progress[round%len(writers)], 1+random.Int64N(3)
		harness.Eventually(t, "some writes", func() bool { return deciding.Load() >= enough || t.Failed() })
		g.Kill()
		die()
		running.Wait()

		harness.Check(t, g.Start())
		for _, w := range writers {
			w.verify(t, fmt.Sprintf("r%dn", round))
		}
	}
	for _, w := range writers {
		w.verify(t, "")
		t.Logf("%s: %d acknowledged, %d cut off", w.kind, len(w.acknowledged), len(w.unanswered))
	}
	faultCheckFiles(t, g)
}
