// Package catalog knows which skills exist and who may see them.
//
// Skills stand on shelves: one for what the operator configured and the
// upstreams list to everyone, one for each upstream's list to one owner, and
// one for each tenant's registrations. A [View] is the shelves of one caller.
// Listing, routing and calling all go through it, so they cannot disagree.
package catalog

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
)

// Options are what a catalog is made of.
type Options struct {
	Policy      *policy.Policy
	Services    []*Service
	Definitions []*skill.Definition
	Builtins    []Builtin
	// Lock, if not nil, holds the only tool definitions that are accepted.
	Lock Lock
	// Hosts are the origins that registered skills may point at, and Dial
	// makes the service for an address there.
	Hosts []string
	Dial  func(config.Upstream) (*Service, error)
	Log   *slog.Logger
}

// Builtin is a tool that the gateway answers itself.
type Builtin struct {
	Definition skill.Definition
	// Describe, if set, gives the description for one caller, or "" if that
	// caller may not know of the tool.
	Describe func(*identity.Credential) string
}

// Catalog is safe for concurrent use.
type Catalog struct {
	Options
	own     []*Skill // the skills that no upstream has to list
	entries map[entryKey]*skill.Definition
	feeds   []*feed

	shared        atomic.Pointer[shelf]
	merging       sync.Mutex // held while shared is rebuilt
	registry      *registry
	watchers      watchers
	resources     sync.Map // the skills of URIs that no template matches, by entryKey
	loosePatterns sync.Map // of templates, by their text
	reported      sync.Map // the warnings that have been logged

	started time.Time
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New checks the operator's definitions. It reaches no upstream.
func New(options Options) (*Catalog, error) {
	c := &Catalog{Options: options, entries: map[entryKey]*skill.Definition{}}
	for _, service := range c.Services {
		if service.Client != nil {
			c.feeds = append(c.feeds, newFeed(c, service))
		}
	}
	if err := c.define(); err != nil {
		return nil, err
	}
	c.rebuild()
	skill.ReleaseFiles(c.Definitions)
	return c, nil
}

// Start begins to follow the upstreams' lists, without waiting for any.
func (c *Catalog) Start(registrations *Registrations) {
	ctx, stop := context.WithCancel(context.Background())
	c.started, c.stop, c.registry = time.Now(), stop, newRegistry(c, registrations)
	for _, feed := range c.feeds {
		c.running.Go(func() { feed.follow(ctx) })
	}
}

// Close undoes Start.
func (c *Catalog) Close() {
	c.stop()
	c.running.Wait()
	c.registry.close()
}

// Service finds an upstream by name, or returns nil.
func (c *Catalog) Service(name string) *Service {
	if at := slices.IndexFunc(c.Services, func(s *Service) bool { return s.Name == name }); at >= 0 {
		return c.Services[at]
	}
	return nil
}

// MayHave reports whether a tool of the name exists, hidden or not, or could
// exist where the catalog does not look.
func (c *Catalog) MayHave(tool string) bool {
	return c.shared.Load().get(skill.Tool, tool) != nil ||
		slices.ContainsFunc(c.feeds, func(f *feed) bool { return f.personal.Load() }) ||
		slices.ContainsFunc(c.Services, func(s *Service) bool {
			remote, prefixed := strings.CutPrefix(tool, s.Prefix)
			return prefixed && !s.exposes(remote)
		})
}

// warnOnce logs a finding about a skill the first time that it is made.
func (c *Catalog) warnOnce(message string, s *Skill, reason error) {
	if _, logged := c.reported.LoadOrStore([3]string{s.Service.name(), s.Remote, reason.Error()}, true); !logged {
		c.Log.Warn(message, "upstream", s.Service.name(), string(s.Kind), s.Remote, "reason", reason.Error())
	}
}
