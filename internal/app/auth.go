package app

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/credentials"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/oauth"
	"github.com/ctxgate/ctxgate/policy"
)

// logins is the ways to log in. Those that need the database are added by Start.
type logins struct {
	identity.Methods
	proxySettings *oauth.Config
	proxy         *oauth.Server
}

func (a *App) prepareAuth() error {
	for i, auth := range a.Config.Auth {
		var err error
		switch {
		case auth.JWT != nil:
			err = a.prepareJWT(*auth.JWT)
		case auth.OAuth != nil:
			a.logins.proxySettings = new(*auth.OAuth)
			err = a.expandAll(a.logins.proxySettings.Placeholders()...)
		case auth.Caddy != nil:
			a.logins.Caddy = identity.NewCaddy(*auth.Caddy, a.Config.Claims(), a.host.Placeholder)
		}
		if err != nil {
			return &config.Error{Part: config.AuthPart(i), Err: err}
		}
	}
	return nil
}

func (a *App) prepareJWT(settings identity.JWTConfig) error {
	settings.Audiences = slices.Clone(settings.Audiences)
	if err := a.expandAll(append(pointers(settings.Audiences), &settings.Issuer, &settings.JWKS)...); err != nil {
		return err
	}
	jwt, err := identity.NewJWT(settings, a.Config.Claims(), a.host.Log)
	if err != nil {
		return err
	}
	a.logins.Issuers = append(a.logins.Issuers, jwt)
	_, err = a.logins.Join() // it refuses a repeated issuer
	return err
}

func (a *App) startAuth() (authenticator identity.Authenticator, err error) {
	if a.Config.Open() {
		return identity.None{}, nil
	}
	if slices.ContainsFunc(a.Config.Auth, func(auth config.Auth) bool { return auth.Keys != nil }) {
		a.logins.Keys = a.State.APIKeys.Authenticator(a.Config.KeyGateway())
	}
	if a.logins.proxySettings != nil {
		options := oauth.Options{
			Endpoint: a.Config.Path, Claims: a.Config.Claims(), Origins: a.Config.CORS, ClientIP: a.clientIP,
			DB: a.State.DB, Sealer: a.State.Sealer, Keys: a.State.Signing, Log: a.host.Log,
		}
		if slices.ContainsFunc(a.Policy.Identity, func(f policy.IdentityField) bool { return f.Name == policy.TenantField && f.Claim != "" }) {
			options.Tenants = func(claims map[string]jsontext.Value) []string {
				return a.Policy.Tenants(policy.Caller{Claims: claims})
			}
		} else if fixed := a.Policy.Tenants(policy.Caller{}); len(fixed) == 1 {
			options.OnlyTenant = fixed[0]
		}
		if a.logins.proxy, err = oauth.New(*a.logins.proxySettings, options); err != nil {
			return nil, &config.Error{Part: "auth oauth", Err: err}
		}
		a.logins.Issuers = append(a.logins.Issuers, a.logins.proxy)
	}
	return a.logins.Join()
}

// clientIP honours Caddy's trusted_proxies.
func (a *App) clientIP(r *http.Request) string { return a.host.Placeholder(r, "http.vars.client_ip") }

// newCredentials prepares an upstream's credentials, which are nil if it has none.
func (a *App) newCredentials(u *config.Upstream, address *url.URL) (*credentials.Set, error) {
	options := credentials.Options{
		Upstream: u.Name, URL: address, Expand: a.host.Expand,
		Sign: func(ctx context.Context, kind string, claims any) (string, error) {
			if a.State == nil {
				return "", errors.New("a context token needs a running gateway")
			}
			return a.State.Signing.Sign(ctx, kind, claims)
		},
	}
	if a.logins.proxySettings != nil {
		options.ProviderToken = func(ctx context.Context, credential *identity.Credential) (string, error) {
			return a.logins.proxy.ProviderToken(ctx, credential)
		}
	}
	return credentials.New(u.Credentials, options)
}
