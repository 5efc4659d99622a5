package app

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/joho/godotenv"
	"golang.org/x/net/http/httpguts"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/gateway"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient"
	"github.com/ctxgate/ctxgate/internal/upstream/openapi"
	"github.com/ctxgate/ctxgate/policy"
)

// connectionKey is a digest of the settings that an MCP client depends on. An
// upstream whose key survives a reload keeps its sessions and processes.
type connectionKey [sha256.Size]byte

// newService makes a configured upstream's service.
func (a *App) newService(u config.Upstream) (*catalog.Service, error) {
	written := u
	if err := a.expandUpstream(&u); err != nil {
		return nil, err
	}
	options, err := a.upstreamOptions(&u)
	if err != nil {
		return nil, err
	}
	var client upstream.Upstream
	switch {
	case u.Kind == config.KindHTTP:
	case u.Kind == config.KindOpenAPI:
		client, err = newOpenAPI(&u, options)
	case u.ReverseProxy != nil: // it belongs to one configuration
		own := newMCPClient(&u, options)
		a.closeLater(own)
		client = own
	default:
		identity := []any{a.Config.DataDir, u.Name, u.Kind, u.URL, u.Headers, u.Command, u.Dir, u.Env, options.MaxAnswer, clientSettings(&u).Shared, u.Revision, u.MaxConnections, u.IdleTimeout}
		client, err = share(a, connectionKey(sha256.Sum256(rawjson.From(identity).Bytes())), func() (*mcpclient.Client, error) {
			return newMCPClient(&u, options), nil
		})
	}
	if pool, ok := options.Transport.(interface{ CloseIdleConnections() }); ok {
		a.cleanups = slices.Insert(a.cleanups, 0, pool.CloseIdleConnections)
	}
	if err != nil {
		return nil, err
	}
	if stateful, ok := client.(*mcpclient.Client); ok {
		client = a.relayed(written, stateful)
	}
	own, err := a.newCredentials(&u, options.URL)
	if own != nil && client != nil {
		client = gateway.Authorized{Upstream: client, Credentials: own}
	}
	service := catalog.NewService(u, options, client)
	if own != nil {
		a.credentials[service] = own
	}
	return service, err
}

// dial makes the service of an address on a registrable host. A tenant chose
// the address, so no placeholder in it is resolved.
func (a *App) dial(u config.Upstream) (*catalog.Service, error) {
	options, err := a.upstreamOptions(&u)
	if err != nil || u.Kind == config.KindHTTP {
		return catalog.NewService(u, options, nil), err
	}
	return catalog.NewService(u, options, newMCPClient(&u, options)), nil
}

func (a *App) expandUpstream(u *config.Upstream) (err error) {
	u.Command, u.Set = slices.Clone(u.Command), slices.Clone(u.Set)
	settings := append(pointers(u.Command), &u.URL, &u.Dir, &u.EnvFile)
	for i := range u.Set {
		settings = append(settings, &u.Set[i].Value)
	}
	if err := a.expandAll(settings...); err != nil {
		return err
	}
	if u.Headers, err = a.expandValues(u.Headers); err != nil {
		return err
	}
	if u.Env, err = a.expandValues(u.Env); err != nil || u.EnvFile == "" {
		return err
	}
	fromFile, err := godotenv.Read(u.EnvFile)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return err
	} else if err != nil { // its text would quote a secret
		return fmt.Errorf("%s must hold lines of KEY=value", u.EnvFile)
	}
	maps.Copy(fromFile, u.Env)
	u.Env = fromFile
	return nil
}

func (a *App) upstreamOptions(u *config.Upstream) (options *upstream.Options, err error) {
	options = &upstream.Options{
		Name: u.Name, Transport: upstream.NewPool(), Header: http.Header{},
		MaxAnswer: cmp.Or(u.MaxAnswer, config.DefaultMaxAnswer), Log: a.host.Log,
	}
	for name, value := range u.Headers {
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the header %s has a line break or control character in its value", name)
		}
		options.Header.Set(name, value)
	}
	if u.URL != "" {
		options.URL, err = url.Parse(u.URL)
		schemes := []string{"http", "https"}
		if u.Kind == config.KindWebSocket {
			schemes = []string{"ws", "wss", "http", "https"}
		}
		if err != nil || options.URL.Host == "" || !slices.Contains(schemes, options.URL.Scheme) {
			return nil, fmt.Errorf("its URL must begin with %s:// or %s:// and a host", schemes[0], schemes[1])
		}
	}
	if u.ReverseProxy != nil {
		options.Transport, err = a.host.Proxy(u)
	}
	if !u.SpeaksMCP() {
		options.Transport = upstream.Rehearsable{RoundTripper: options.Transport}
	}
	return options, err
}

func clientSettings(u *config.Upstream) mcpclient.Settings {
	bindsOutside := len(u.Bound(policy.InHeader))+len(u.Bound(policy.InQuery)) > 0
	// Over HTTP a session is cheap, so only a process or a socket is shared by default.
	sharedByDefault := u.Tenancy == policy.TenancyShared && u.Kind != config.KindMCP && !bindsOutside && u.Lists != config.PerOwner
	return mcpclient.Settings{
		Revision: u.Revision, MaxConnections: u.MaxConnections, IdleTimeout: time.Duration(u.IdleTimeout), Patience: time.Duration(u.Timeout),
		Shared: u.Connection == config.Shared || u.Connection == "" && sharedByDefault,
	}
}

func newMCPClient(u *config.Upstream, options *upstream.Options) *mcpclient.Client {
	switch settings := clientSettings(u); u.Kind {
	case config.KindSSE:
		return mcpclient.NewSSE(*options, settings)
	case config.KindWebSocket:
		return mcpclient.NewWebSocket(*options, settings)
	case config.KindStdio:
		return mcpclient.NewStdio(*options, settings, mcpclient.Command{Path: u.Command[0], Args: u.Command[1:], Dir: u.Dir, Env: u.Env})
	default:
		return mcpclient.NewHTTP(*options, settings)
	}
}

func newOpenAPI(u *config.Upstream, options *upstream.Options) (upstream.Upstream, error) {
	spec, err := os.ReadFile(u.Spec)
	if err != nil {
		return nil, err
	}
	headers := u.Bound(policy.InHeader)
	for _, credential := range u.Credentials {
		headers = append(headers, credential.HeaderName())
	}
	api, err := openapi.New(options, openapi.Config{
		Spec: spec, Include: openapi.Selection(u.Include), Exclude: openapi.Selection(u.Exclude),
		BoundHeaders: headers, BoundQuery: u.Bound(policy.InQuery),
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u.Spec, err)
	}
	return api, nil
}
