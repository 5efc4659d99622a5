// Package app builds a running gateway from its configuration.
package app

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/credentials"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/gcfloor"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/limits"
	"github.com/ctxgate/ctxgate/internal/metrics"
	"github.com/ctxgate/ctxgate/internal/replica"
	"github.com/ctxgate/ctxgate/internal/router"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/policy"
)

// Host is what the program around a gateway provides.
type Host struct {
	// Expand resolves the placeholders in a setting, such as {env.TOKEN}.
	Expand func(string) (string, error)
	// Proxy makes the transport of an upstream that has a reverse_proxy.
	Proxy func(*config.Upstream) (http.RoundTripper, error)
	// Share returns the value that any configuration holds under key, or else
	// what open makes. The value is closed when the last has released it.
	Share func(key any, open func() (io.Closer, error)) (value io.Closer, release func(), err error)
	// Placeholder reads what the handlers before the gateway have set for a request.
	Placeholder identity.Placeholders
	Metrics     *metrics.Metrics
	// Ordinal tells apart the gateways of one database and path.
	Ordinal int
	// Exiting reports whether the server has begun to shut down. It is nil in a
	// command, which serves nothing.
	Exiting func() bool
	Log     *slog.Logger
}

// App is one configuration's gateway.
type App struct {
	Config  *config.Config
	Policy  *policy.Policy
	Catalog *catalog.Catalog
	// The rest is set by Start.
	State   *State
	Gateway *gateway.Gateway
	Router  *router.Router

	host        Host
	logins      logins
	credentials map[*catalog.Service]*credentials.Set
	relays      []*replica.Relay
	sql         *sqltools.Tools
	stopping    context.Context
	stop        context.CancelFunc
	retire      func()
	readiness   readiness
	cleanups    []func() // run in reverse by Close
	closing     sync.Once
}

// Prepare reads and checks a configuration and the files that it names. It
// writes nothing, reaches no upstream and starts no process.
func Prepare(settings config.Config, host Host) (*App, error) {
	if settings.Postgres != "" {
		host.Placeholder = replica.Placeholders(host.Placeholder)
	}
	a := &App{Config: settings.WithDefaults(), host: host, credentials: map[*catalog.Service]*credentials.Set{}}
	a.stopping, a.stop = context.WithCancel(context.Background())
	if err := a.prepare(); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *App) prepare() error {
	if err := a.Config.Validate(); err != nil {
		return err
	}
	definitions, err := a.loadSkills()
	if err != nil {
		return err
	}
	options := catalog.Options{Definitions: definitions, Hosts: a.Config.Registrable, Dial: a.dial, Log: a.host.Log}
	if a.Policy, err = a.newPolicy(definitions); err != nil {
		return err
	}
	if err := a.prepareAuth(); err != nil {
		return err
	}
	if err := a.prepareSQL(); err != nil {
		return err
	}
	for _, settings := range a.Config.Upstreams {
		service, err := a.newService(settings)
		if err != nil {
			return &config.Error{Part: settings.Part(), Err: err}
		}
		options.Services = append(options.Services, service)
	}
	if a.Config.Lock != "" {
		if options.Lock, err = catalog.ReadLock(a.Config.Lock); err != nil {
			return &config.Error{Part: "lock", Err: err}
		}
	}
	options.Policy, options.Builtins = a.Policy, gateway.Builtins(a.Config, a.sql)
	a.Catalog, err = catalog.New(options)
	return err
}

func (a *App) loadSkills() ([]*skill.Definition, error) {
	if _, err := skill.Files(a.Config.Skills); err != nil {
		return nil, &config.Error{Part: "skills", Err: err}
	}
	definitions, err := skill.Load(a.Config.Skills)
	for _, d := range definitions {
		if d.Requirements.Get(policy.TenantField) != nil && !a.Config.SettlesTenant() {
			return nil, d.Blame(skill.Errorf("/context_requirements/"+policy.TenantField, config.NoTenantSource))
		}
		if a.Config.ToolSearch && d.Name == "call_tool" && d.Upstream == "" {
			return nil, d.Blame(errors.New("call_tool is decided as the tool that it calls; write the entry for that tool"))
		}
		if d.Search != nil && d.Search.Rerank != nil {
			var failed error
			rerank := d.Search.Rerank
			if rerank.Headers, failed = a.expandValues(rerank.Headers); failed != nil {
				err = errors.Join(err, d.Blame(&skill.Error{Pointer: "/search/rerank/headers", Err: failed}))
			}
		}
	}
	return definitions, err
}

func (a *App) prepareSQL() (err error) {
	if len(a.Config.SQLite) == 0 {
		return nil
	}
	if a.sql, err = sqltools.New(sqltools.Config{Grants: a.Config.SQLite}); err != nil {
		return &config.Error{Part: "sqlite", Err: err}
	}
	a.closeLater(a.sql)
	return nil
}

func (a *App) closeLater(closer io.Closer) {
	a.cleanups = append(a.cleanups, func() {
		if err := closer.Close(); err != nil {
			a.host.Log.Warn("closing failed", "error", err.Error())
		}
	})
}

// share takes a reference, until Close, to something that outlives a reload.
func share[T io.Closer](a *App, key any, open func() (T, error)) (shared T, err error) {
	value, release, err := a.host.Share(key, func() (io.Closer, error) { return open() })
	if err != nil {
		return shared, err
	}
	a.cleanups = append(a.cleanups, release)
	return value.(T), nil
}

// Start opens the data directory and begins to follow the upstreams.
func (a *App) Start(ctx context.Context) (err error) {
	gcfloor.Keep()
	a.State, err = share(a, stateKey(a.Config.Location()), func() (*State, error) { return OpenState(ctx, a.Config.Location(), a.host.Log) })
	if err != nil {
		return err
	}
	a.State.Contexts.SetMaxPerOwner(a.Config.Contexts.MaxPerOwner)
	if err := a.claimDataDir(ctx); err != nil {
		return err
	}
	m, err := a.joinReplicas(ctx)
	if err != nil {
		return err
	}
	door, err := share(a, doorKey{m, a.name()}, func() (*door, error) { return openDoor(a.State.Sealer, m.holds, a.host.Log), nil })
	if err != nil {
		return err
	}
	options, err := a.gatewayOptions(ctx)
	if err != nil {
		return err
	}
	options.Replica, options.Limiter = m.holds.Self(), limits.New(a.Config.Limits, &door.counters).Across(m.bank, a.name())
	if a.Gateway, err = gateway.New(options); err != nil {
		return err
	}
	a.open(door, a.link(m))
	return nil
}

// open lets requests in.
func (a *App) open(door *door, link *replica.Link) {
	a.Catalog.Start(a.State.Registrations)
	a.Router = router.New(router.Options{
		Gateway: a.Gateway, Door: door.Door, Resource: identity.NewResource(a.Config.Path, a.logins.Issuers...),
		Login: a.logins.proxy, ClientIP: a.clientIP, Stopping: a.stopping, Ready: a.ready, Link: link,
	})
	leave, unwatch, withdraw := door.join(a.Gateway), a.watch(), a.offer(link)
	a.cleanups = append(a.cleanups, a.Catalog.Close, withdraw)
	a.retire = sync.OnceFunc(func() {
		leave()
		unwatch()
		a.Gateway.Retire()
		if link != nil && !link.Leaving() { // else its last calls may need their clients' answers
			withdraw()
		}
	})
}

func (a *App) gatewayOptions(ctx context.Context) (options gateway.Options, err error) {
	options = gateway.Options{
		Config: a.Config, Policy: a.Policy, Catalog: a.Catalog, SQL: a.sql, Credentials: a.credentials, Realms: a.Config.KeyGateway().Realms,
		Contexts: a.State.Contexts, Switches: a.State.Switches, Sealer: a.State.Sealer, Signing: a.State.Signing, Metrics: a.host.Metrics, Log: a.host.Log,
	}
	if options.Authenticator, err = a.startAuth(); err != nil {
		return options, err
	}
	if options.Ledger, err = a.openLedger(ctx); err != nil {
		return options, err
	}
	if options.Library, err = a.openLibrary(); err != nil {
		return options, err
	}
	tracer, err := share(a, tracerKey{}, func() (tracer, error) { return openTracer(ctx, a.host.Log) })
	options.Tracer = tracer.Tracer
	return options, err
}

// watch feeds the gauges until it is stopped.
func (a *App) watch() (stop func()) {
	upstreams, backlog := a.host.Metrics.WatchUpstreams(a.Catalog.Up), func() {}
	if a.Gateway.Ledger != nil {
		backlog = a.host.Metrics.WatchLedger(a.Gateway.Ledger.Backlog)
	}
	return func() { upstreams(); backlog() }
}

// Retire ends the streams that only wait, so that their clients come back to
// the configuration that replaces this one. Calls go on.
func (a *App) Retire() {
	if a.retire != nil {
		a.retire()
	}
	a.stop()
}

// Close releases everything. The calls must have ended.
func (a *App) Close() {
	a.closing.Do(func() {
		a.Retire()
		for _, cleanup := range slices.Backward(a.cleanups) {
			cleanup()
		}
	})
}
