package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/wait"
)

// What the last handshake found the server to be.
const (
	unknownEra int32 = iota
	legacyEra
	modernEra
)

// probeTimeout is for legacy servers that never answer an unknown method.
const probeTimeout = 5 * time.Second

// terms are what a handshake settled. All but revision are for legacy servers.
type terms struct {
	revision       string
	discovery      jsontext.Value // the answer to mcp.Discover
	changes        mcp.Filter     // the lists whose changes are announced
	subscribe      bool
	logging, tasks bool
}

var (
	modernTerms   = &terms{revision: mcp.Modern}
	errLegacyOnly = errors.New("the server lists only legacy revisions")
)

func (s *session) open() error {
	if err := wait.For(s.ctx, time.Until(s.backoff.startAt)); err != nil {
		return err
	}
	c := s.client
	timeout := time.AfterFunc(c.kind.openTimeout, func() {
		s.end(c.options.Failed(fmt.Sprintf("did not start a session within %s", c.kind.openTimeout), context.DeadlineExceeded))
	})
	defer timeout.Stop()
	link, err := c.kind.dial(s)
	if err != nil {
		return err
	}
	s.link = link
	if duplex, ok := link.(*duplex); ok {
		duplex.start()
	}
	if err := s.handshake(); err != nil {
		return err
	}
	if s.modern() {
		c.era.Store(modernEra)
	} else {
		c.era.Store(legacyEra)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openedAt = time.Now()
	return nil
}

// handshake finds the server's era. Over HTTP a probe costs nothing. On a
// connection, a legacy server may exit or hang at an unknown first request,
// whereas a modern one must refuse initialize with an error; so that goes first.
func (s *session) handshake() error {
	c := s.client
	switch {
	case c.settings.Revision == mcp.Modern:
		s.terms.Store(modernTerms)
		return nil
	case c.settings.Revision != "":
		return s.initialize()
	case c.kind.streamable && c.era.Load() != legacyEra:
		// An outage says nothing of the era, and a server of both that is
		// taken for a legacy one would stay so.
		if err := s.probe(); err == nil || isOutage(err) {
			return err
		}
		return s.initialize()
	}
	err := s.initialize()
	_, answered := errors.AsType[*mcp.Error](err)
	_, rejected := errors.AsType[*rejection](err)
	if (answered || rejected) && s.probe() == nil {
		return nil
	}
	return err
}

// probe succeeds if the server speaks the modern revision.
func (s *session) probe() error {
	ctx, cancel := context.WithTimeout(s.ctx, probeTimeout)
	defer cancel()
	s.terms.Store(modernTerms)
	result, err := s.ask(ctx, s.opener, mcp.Discover, rawjson.Object())
	if slices.ContainsFunc(result.Get("supportedVersions").Items(), func(v *rawjson.Node) bool { return v.Text() == mcp.Modern }) {
		return nil
	}
	s.terms.Store(&terms{})
	return cmp.Or(err, errLegacyOnly)
}

func (s *session) initialize() error {
	result, err := s.ask(s.ctx, s.opener, mcp.Initialize, rawjson.Object().
		Set("protocolVersion", rawjson.String(cmp.Or(s.client.settings.Revision, mcp.Rev20251125))).
		Set("capabilities", s.legacyCapabilities()).
		Set("clientInfo", clientInfo(s.opener.Client)))
	if err != nil {
		return err
	}
	agreed := legacyTerms(result)
	if agreed.revision == mcp.Modern || !slices.Contains(mcp.Revisions, agreed.revision) {
		return s.client.options.Failed(fmt.Sprintf("answered initialize with the unsupported revision %.20q", agreed.revision), nil)
	}
	s.terms.Store(agreed)
	return s.link.send(s.ctx, (&mcp.Message{Method: mcp.Initialized}).AppendLine(nil))
}

// legacyTerms reads the result of initialize.
func legacyTerms(result *rawjson.Node) *terms {
	offered := result.Child("capabilities")
	has := func(path ...string) bool { return offered.At(path...).Kind() == 't' }
	t := &terms{
		revision:  result.Get("protocolVersion").Text(),
		changes:   mcp.Filter{Tools: has("tools", "listChanged"), Prompts: has("prompts", "listChanged"), Resources: has("resources", "listChanged")},
		subscribe: has("resources", "subscribe"),
		logging:   offered.Get("logging").Given(),
		tasks:     offered.Take("tasks").At("requests", "tools", "call").Given(),
	}
	if t.tasks {
		offered.Child("extensions").Set(mcp.TasksExtension, rawjson.Object())
	}
	result.Delete("protocolVersion")
	result.Child("_meta").Set(mcp.MetaServerInfo, result.Take("serverInfo"))
	t.discovery = result.
		Set("resultType", rawjson.String(mcp.ResultComplete)).
		Set("supportedVersions", rawjson.Array(rawjson.String(mcp.Modern))).
		Set("ttlMs", rawjson.From(0)).
		Set("cacheScope", rawjson.String("private")).
		Bytes()
	return t
}
