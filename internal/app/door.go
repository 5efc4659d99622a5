package app

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/mcpdoor"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/seal"
)

// doorKey names a door that outlives a reload.
type doorKey struct {
	member *member
	name   string
}

// door is an MCP door with the gateways that stand behind it: two during a reload.
type door struct {
	*mcpdoor.Door
	counters limits.Counters // so that a reload forgives nothing
	newest   atomic.Pointer[gateway.Gateway]
	mu       sync.Mutex // covers gateways
	gateways []*gateway.Gateway
}

func openDoor(sealer *seal.Sealer, holds *replica.Holds, log *slog.Logger) *door {
	d := new(door)
	d.Door = mcpdoor.New(mcpdoor.Options{Sealer: sealer, Holds: holds, Log: log, Current: func() mcpdoor.Pipeline { return d.newest.Load() }})
	return d
}

// join makes g the newest gateway until it leaves, which the new one does
// first if a reload fails.
func (d *door) join(g *gateway.Gateway) (leave func()) {
	d.update(func() { d.gateways = append(d.gateways, g) })
	return func() {
		d.update(func() {
			d.gateways = slices.DeleteFunc(d.gateways, func(other *gateway.Gateway) bool { return other == g })
		})
	}
}

func (d *door) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if change(); len(d.gateways) > 0 {
		d.newest.Store(d.gateways[len(d.gateways)-1])
	}
}

func (d *door) Close() error {
	d.Door.Close()
	return nil
}
