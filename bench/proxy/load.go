package main

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/mcp"
)

const connections = 16

// side is one process under load.
type side struct {
	*process.Process
	client *http.Client
	next   func() *http.Request
	// proof is text that only a successful answer holds.
	proof string
	sent  atomic.Int64
}

func (s *side) initialize(header http.Header, asks bool) error {
	capabilities := `{}`
	if asks {
		capabilities = `{"elicitation":{},"roots":{"listChanged":true}}`
	}
	body := `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":` + capabilities + `,"clientInfo":{"name":"bench","version":"1"}}}`
	request, _ := http.NewRequest(http.MethodPost, s.URL+"/mcp", strings.NewReader(body)) // the URL is well formed
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	header.Set(mcp.HeaderSession, response.Header.Get(mcp.HeaderSession))
	header.Set(mcp.HeaderVersion, mcp.Rev20251125)
	return response.Body.Close()
}

var answers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *side) call() error {
	response, err := s.client.Do(s.next())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := answers.Get().(*bytes.Buffer)
	defer answers.Put(answer)
	answer.Reset()
	if _, err := answer.ReadFrom(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || !bytes.Contains(answer.Bytes(), []byte(s.proof)) {
		return fmt.Errorf("HTTP %d: %.400s", response.StatusCode, answer)
	}
	return nil
}

type sample struct {
	calls        int64
	cpu, elapsed time.Duration
}

func (s sample) plus(other sample) sample {
	return sample{s.calls + other.calls, s.cpu + other.cpu, s.elapsed + other.elapsed}
}

func (s sample) microseconds() float64 { return float64(s.cpu.Microseconds()) / float64(s.calls) }

func (s sample) perSecond() float64 { return float64(s.calls) / s.elapsed.Seconds() }

// measure calls for a time.
func (s *side) measure(length time.Duration) (sample, error) {
	before, began := s.cpu(), time.Now()
	var calls atomic.Int64
	var callers errgroup.Group
	for range connections {
		callers.Go(func() (err error) {
			for ; err == nil && time.Since(began) < length; calls.Add(1) {
				err = s.call()
			}
			return err
		})
	}
	err := callers.Wait()
	elapsed := time.Since(began)
	time.Sleep(settling)
	return sample{calls.Load(), s.cpu() - before, elapsed}, err
}

// settling lets batched work, such as the ledger's, count toward the turn that caused it.
const settling = 80 * time.Millisecond

func (s *side) cpu() time.Duration { return cputime.Of(s.PID()) }

// profile saves a CPU and an allocation profile taken under load.
func (s *side) profile(prefix string) error {
	const seconds = 8
	var group errgroup.Group
	group.Go(func() error {
		_, err := s.measure(seconds * time.Second)
		return err
	})
	for _, kind := range []string{"profile", "allocs"} {
		group.Go(func() error {
			return gateclient.SaveProfile(s.Process, fmt.Sprintf("%s?seconds=%d", kind, seconds), prefix+"."+kind)
		})
	}
	return group.Wait()
}
