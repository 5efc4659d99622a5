package caddymodule

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"

	"github.com/ctxgate/ctxgate/internal/app"
	"github.com/ctxgate/ctxgate/internal/config"
)

const (
	appID = "ctxgate"
	// lingering is how long a replaced gateway stays open for the requests that
	// the old server had accepted but not yet read.
	lingering = time.Second
)

// gateways is the Caddy app that starts and stops a configuration's gateways.
// It has no settings: each handler adds its own.
type gateways struct {
	instances []*instance
	log       slog.Handler
	ctx       caddy.Context
	// withdrawLimits is set once the configuration serves.
	withdrawLimits func()
	// deadline is set once the process exits, to the end of the grace period.
	deadline time.Time
}

// instance is one gateway. A site with several addresses has a handler for
// each, and they share it.
type instance struct {
	*app.App
	settings config.Config
	start    func() error
}

func (*gateways) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: appID, New: func() caddy.Module { return new(gateways) }}
}

func (g *gateways) Provision(ctx caddy.Context) error {
	g.ctx, g.log = ctx, ctx.Slogger().Handler()
	logs.CompareAndSwap(nil, &g.log)
	events, err := ctx.App("events")
	if err != nil {
		return err
	}
	on := events.(*caddyevents.App).On
	return errors.Join(on("started", g), on("stopping", g), collectors().Register(ctx.GetMetricsRegistry()))
}

// Handle runs when all of Caddy's apps have started, and before they stop.
func (g *gateways) Handle(_ context.Context, event caddy.Event) error {
	switch {
	case event.Origin() != nil: // a module's event of the same name
	case event.Name() == "started":
		g.limitLedgers()
	default:
		g.deadline = planStop(g.ctx)
	}
	return nil
}

// limitLedgers must wait until the configuration can no longer be rejected,
// since its limits may delete records.
func (g *gateways) limitLedgers() {
	var apps []*app.App
	for _, instance := range g.instances {
		apps = append(apps, instance.App)
	}
	g.withdrawLimits = app.LimitLedgers(apps)
}

func (g *gateways) add(ctx caddy.Context, settings config.Config) (*instance, error) {
	ordinal := 0
	for _, other := range g.instances {
		switch {
		case reflect.DeepEqual(other.settings, settings):
			return other, nil
		case other.settings.DataDir == settings.DataDir && other.settings.Postgres != settings.Postgres:
			return nil, config.Errorf("data_dir", "two gateways with different stores cannot share a directory; give each its own data_dir")
		case other.settings.DataDir != settings.DataDir && (settings.Postgres == "" || other.settings.Postgres != settings.Postgres):
		case !identifyAlike(other.settings, settings):
			return nil, sharingError(settings)
		case other.Config.Path == settings.WithDefaults().Path:
			ordinal++
		}
	}
	host := newHost(ctx)
	host.Ordinal, host.Exiting = ordinal, caddy.Exiting
	prepared, err := app.Prepare(settings, host)
	if err != nil {
		return nil, err
	}
	added := &instance{App: prepared, settings: settings, start: sync.OnceValue(func() error { return prepared.Start(context.Background()) })}
	g.instances = append(g.instances, added)
	return added, nil
}

func identifyAlike(a, b config.Config) bool {
	return reflect.DeepEqual(a.Auth, b.Auth) && reflect.DeepEqual(a.Context, b.Context)
}

func sharingError(settings config.Config) error {
	const mistake = "two gateways that identify callers differently would share tenants' data; give each its own "
	if settings.Postgres != "" {
		return config.Errorf("store", mistake+"database or schema")
	}
	return config.Errorf("data_dir", mistake+"data_dir")
}

// checkDatabases finds what add cannot: one database under two spellings of its
// URL, which shows in its sealing key.
func (g *gateways) checkDatabases() error {
	first := map[string]config.Config{}
	for _, instance := range g.instances {
		if instance.settings.Postgres == "" {
			continue
		}
		installation := instance.State.Sealer.Pseudonym("installation")
		if other, seen := first[installation]; seen && !identifyAlike(other, instance.settings) {
			return sharingError(other)
		}
		first[installation] = instance.settings
	}
	return nil
}

func (i *instance) retire() {
	if i.start() == nil {
		i.Retire()
	}
}

func (g *gateways) Start() (err error) {
	logs.Store(&g.log)
	for _, instance := range g.instances {
		err = errors.Join(err, instance.start())
	}
	if err != nil {
		return err
	}
	return g.checkDatabases()
}

func (*gateways) Stop() error { return nil }

// Cleanup closes each gateway once its calls have ended. On a reload Caddy
// calls it while they still run, and must not be held up.
func (g *gateways) Cleanup() error {
	if g.withdrawLimits != nil {
		g.withdrawLimits()
	}
	for _, instance := range g.instances {
		instance.Retire()
		if instance.Router == nil {
			instance.Close()
			continue
		}
		closing.Go(func() {
			select {
			case <-time.After(lingering):
			case <-exiting:
			}
			instance.Gateway.Drain(overdue)
			instance.Close()
		})
	}
	if caddy.Exiting() { // calls may remain that Caddy's servers do not know of
		exit(g.deadline)
		closing.Wait()
	}
	return nil
}

var (
	closing sync.WaitGroup
	exiting = make(chan struct{})
	overdue = make(chan struct{}) // closed when the grace period has passed
	exited  sync.Once
)

func exit(deadline time.Time) {
	exited.Do(func() {
		close(exiting)
		time.AfterFunc(time.Until(deadline), func() { close(overdue) })
	})
}

var (
	_ caddy.Provisioner  = (*gateways)(nil)
	_ caddy.App          = (*gateways)(nil)
	_ caddy.CleanerUpper = (*gateways)(nil)
)
