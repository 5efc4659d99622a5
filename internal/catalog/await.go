package catalog

import (
	"context"
	"slices"
	"time"
)

// How long a caller waits for upstreams' lists.
const (
	// startWait is from the start, for a caller that can do nothing without them.
	startWait = 20 * time.Second
	// stragglerWait is from the start, for one that has the lists of the others.
	stragglerWait = 3 * time.Second
	refreshWait   = time.Second
)

// await has the lists fetched again, and waits until they are in, or done
// reports true, or the time is up.
func (c *Catalog) await(ctx context.Context, sinceStart time.Duration, done func() bool) {
	wait, cancel := context.WithTimeout(ctx, max(time.Until(c.started.Add(sinceStart)), refreshWait))
	defer cancel()
	fetched, pending := make(chan struct{}, len(c.feeds)), 0
	for _, feed := range c.feeds {
		if ended := feed.refresh(); ended != nil {
			pending++
			go func() {
				select {
				case <-ended:
				case <-wait.Done():
				}
				fetched <- struct{}{}
			}()
		}
	}
	for ; pending > 0 && !done(); pending-- {
		<-fetched
	}
}

// settle waits, for a bounded time, for the upstreams that have not been heard
// from, so that the first list after a start is whole. It reports whether there were any.
func (c *Catalog) settle(ctx context.Context) bool {
	every := func() bool { return !slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.reached() }) }
	some := func() bool { return len(c.own) > len(c.Builtins) || slices.ContainsFunc(c.feeds, (*feed).reached) }
	if every() {
		return false
	}
	if !some() {
		c.await(ctx, startWait, some)
	}
	if !every() && time.Since(c.started) < stragglerWait {
		c.await(ctx, stragglerWait, every)
	}
	return true
}

// AwaitLists waits, for a bounded time, until each upstream has been asked for
// its lists once.
func (c *Catalog) AwaitLists(ctx context.Context) {
	for _, f := range c.feeds {
		f.mu.Lock()
		asked, done := !f.fetched.IsZero() || f.personal.Load(), f.done
		f.mu.Unlock()
		if !asked {
			pause(ctx, time.Until(c.started.Add(startWait)), done)
		}
	}
}

// Refresh fetches a service's lists again now, and waits briefly for them.
func (v View) Refresh(ctx context.Context, service *Service) {
	for _, f := range v.catalog.feeds {
		if f.service == service && f.personal.Load() {
			v.ownList(ctx, f).expire()
		} else if f.service == service {
			f.mu.Lock()
			done := f.done
			f.mu.Unlock()
			f.poke()
			pause(ctx, refreshWait, done)
		}
	}
}
