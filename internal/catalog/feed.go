package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/policy"
)

const (
	fetchTimeout = time.Minute
	// pollEvery bounds how stale a list gets if its upstream announces no change.
	pollEvery = 30 * time.Second
	// freshFor is the least time between two fetches that callers bring about.
	freshFor = time.Second
	// fetchGap is the least time between any two, however often it announces one.
	fetchGap = 50 * time.Millisecond
)

// feed keeps one upstream's listing up to date.
type feed struct {
	catalog *Catalog
	service *Service
	listing atomic.Pointer[listing] // nil until the upstream has answered
	shelved atomic.Pointer[listing] // the last that reached the shared shelf
	// personal says that the lists are fetched for each owner instead.
	personal atomic.Bool
	ownLists func() *otter.Cache[string, *ownList]
	// announced holds the kinds of change that callers hear of after the next fetch.
	announced sync.Map
	wake      chan struct{}

	mu      sync.Mutex    // covers the rest
	fetched time.Time     // when the last attempt ended
	failure error         // of the last attempt
	done    chan struct{} // closed when the next attempt ends
}

func newFeed(c *Catalog, service *Service) *feed {
	f := &feed{catalog: c, service: service, ownLists: sync.OnceValue(newOwnLists), wake: make(chan struct{}, 1), done: make(chan struct{})}
	f.personal.Store(service.Lists == config.PerOwner)
	return f
}

func (f *feed) current() *listing {
	if current := f.listing.Load(); current != nil {
		return current
	}
	return &listing{}
}

// reached reports whether it is known what the upstream offers.
func (f *feed) reached() bool { return f.personal.Load() || f.shelved.Load() != nil }

func (f *feed) poke() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// refresh asks for a fetch unless the last is recent, and returns a channel
// that closes when it ends, or nil.
func (f *feed) refresh() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.personal.Load() || time.Since(f.fetched) < freshFor {
		return nil
	}
	if !f.fetched.IsZero() {
		f.poke()
	}
	return f.done
}

// follow fetches the listing again whenever it may have changed. While the
// upstream is down the last one stands, so that calls get a clear failure.
func (f *feed) follow(ctx context.Context) {
	listening := false
	for failures := 0; !f.personal.Load(); {
		wait := pollEvery
		if err := f.fetch(ctx); err != nil {
			wait, failures = backOff(failures), failures+1
		} else {
			failures = 0
		}
		if filter, announces := f.current().changeFilter(); announces && !listening {
			listening = true
			f.catalog.running.Go(func() { f.listen(ctx, filter) })
		}
		if !pause(ctx, fetchGap, nil) || !pause(ctx, wait, f.wake) {
			return
		}
	}
}

func backOff(failures int) time.Duration {
	return min(250*time.Millisecond<<min(failures, 8), 15*time.Second)
}

// pause waits for the time or for wake, and reports whether ctx is still live.
func pause(ctx context.Context, wait time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(wait):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (f *feed) fetch(ctx context.Context) error {
	attempt, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	previous, kinds := f.current(), f.takeAnnounced()
	fresh, err := (&lister{Catalog: f.catalog, service: f.service}).fetch(attempt, previous)
	changed := err == nil && (f.listing.Swap(fresh) == nil || !slices.Equal(previous.skills, fresh.skills))
	if changed {
		f.catalog.shelve(f)
	}
	if errors.Is(err, upstream.ErrRefused) && !f.reached() && f.service.Lists == "" &&
		len(f.service.Bound(policy.InHeader))+len(f.service.Bound(policy.InQuery)) > 0 {
		f.catalog.Log.Info("the upstream lists nothing without a caller, so its lists are fetched for each", "upstream", f.service.Name)
		f.personal.Store(true)
		err = nil
	}
	f.finish(ctx, err)
	for _, kind := range changedKinds {
		if kinds[kind] || changed && !slices.Equal(previous.ofKind(kind), fresh.ofKind(kind)) {
			f.catalog.watchers.tell(Everyone, kind)
		}
	}
	if changed {
		f.review(fresh)
	}
	return err
}

func (f *feed) takeAnnounced() map[skill.Kind]bool {
	kinds := map[skill.Kind]bool{}
	for _, kind := range changedKinds {
		_, kinds[kind] = f.announced.LoadAndDelete(kind)
	}
	return kinds
}

func (f *feed) finish(ctx context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.failure == nil && ctx.Err() == nil {
		f.catalog.Log.Warn("the upstream's lists cannot be read; trying again", "upstream", f.service.Name, "error", err.Error())
	} else if err == nil && f.failure != nil {
		f.catalog.Log.Info("the upstream is back", "upstream", f.service.Name)
	}
	close(f.done)
	f.fetched, f.failure, f.done = time.Now(), err, make(chan struct{})
}

// review tells the log of what is withheld from a new listing.
func (f *feed) review(fresh *listing) {
	unmatched := maps.Clone(f.catalog.entries)
	for _, s := range fresh.skills {
		s.usable()
		delete(unmatched, entryKey{f.service.Name, s.Kind, s.Definition.Name})
	}
	for key, entry := range unmatched {
		if key.upstream == f.service.Name && key.kind != skill.Resource {
			missing := &Skill{Kind: key.kind, Remote: key.name, Service: f.service}
			f.catalog.warnOnce("an entry guards nothing", missing, entry.Blame(errors.New("its upstream does not list it; check the name")))
		}
	}
	if fresh.has(Resources.capability) && len(fresh.ofKind(skill.Resource)) == 0 {
		f.catalog.resource(f.service, anyResource).usable()
	}
}

func (l *listing) changeFilter() (filter mcp.Filter, announces bool) {
	changes := func(list List) bool {
		return rawjson.Raw(l.capabilities).At(list.capability, "listChanged").Kind() == 't'
	}
	filter = mcp.Filter{Tools: changes(Tools), Prompts: changes(Prompts), Resources: changes(Resources)}
	return filter, filter.Tools || filter.Prompts || filter.Resources
}

// listen fetches again on each announcement, and on each new subscription,
// before which one may have been missed.
func (f *feed) listen(ctx context.Context, filter mcp.Filter) {
	KeepListening(ctx, func() {
		(&lister{Catalog: f.catalog, service: f.service}).listen(ctx, filter, upstream.NotifyFunc(func(method string, _ *rawjson.Node) {
			if kind, known := changedKinds[method]; known {
				f.announced.Store(kind, true)
			}
			f.poke()
		}))
	})
}

// KeepListening calls listen again each time that it returns, until ctx ends.
func KeepListening(ctx context.Context, listen func()) {
	for failures := 0; ; failures++ {
		began := time.Now()
		if listen(); time.Since(began) > pollEvery {
			failures = 0
		}
		if !pause(ctx, backOff(failures), nil) {
			return
		}
	}
}
