package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/signing"
	"github.com/ctxgate/ctxgate/policy"
)

const (
	accessType = "at+jwt" // RFC 9068
	// recheckAfter bounds how long a grant that another process has revoked still works here.
	recheckAfter = 500 * time.Millisecond
	maxStanding  = 100_000
	// clockSkew is how far the clock of the replica that signed may be ahead.
	clockSkew = time.Minute
	// renewalMargin is the least life that a provider token has left when an upstream gets it.
	renewalMargin = time.Minute
)

// accessClaims are the claims of an access token that are the gateway's to make.
type accessClaims struct {
	Issuer   string `json:"iss"`
	Audience string `json:"aud"`
	Subject  string `json:"sub"`
	Client   string `json:"client_id"`
	Scope    string `json:"scope"`
	Issued   int64  `json:"iat"`
	Expires  int64  `json:"exp"`
	ID       string `json:"jti"`
	Grant    string `json:"sid"`
}

// over lays these claims over the provider's, whose own scopes count for nothing.
func (c accessClaims) over(user claims) *rawjson.Node {
	all := rawjson.From(user)
	all.Delete("scp")
	all.Delete("nbf")
	for _, own := range rawjson.From(c).Members() {
		all.Set(own.Name, own.Value)
	}
	return all
}

func (s *Server) accessToken(ctx context.Context, g *grant, scopes []string, now time.Time, lifetime time.Duration) (string, error) {
	carried := s.bound(g.Claims)
	maps.Copy(carried, g.fields())
	return s.Keys.Sign(ctx, accessType, accessClaims{
		Issuer: s.issuer, Audience: s.resource, Subject: g.Subject, Client: g.Request.ClientID, Scope: strings.Join(scopes, " "),
		Issued: now.Unix(), Expires: now.Add(lifetime + time.Second - 1).Unix(), ID: rand.Text(), Grant: g.ID,
	}.over(carried))
}

// fields holds the grant to its tenant, whatever others the user's claims permit.
func (g *grant) fields() map[string]jsontext.Value {
	if g.Tenant == "" {
		return nil
	}
	return map[string]jsontext.Value{policy.TenantField: rawjson.String(g.Tenant).Bytes()}
}

// verify checks all of an access token but its expiry.
func (s *Server) verify(ctx context.Context, token string) (own accessClaims, g *grant, err error) {
	payload, err := s.Keys.VerifyRecent(ctx, accessType, token, s.config.tokenLifetime())
	if errors.Is(err, signing.ErrInvalid) || err == nil && (json.Unmarshal(payload, &own) != nil || own.Issuer != s.issuer || own.Audience != s.resource) {
		err = errNoGrant
	}
	if err == nil {
		g, err = s.readGrant(ctx, own.Grant)
	}
	return own, g, err
}

// Authenticate verifies the request's bearer token. The credential has all the
// provider's claims, also those that the token does not carry.
func (s *Server) Authenticate(r *http.Request) (*identity.Credential, error) {
	token, ok := identity.BearerToken(r)
	if !ok || len(token) > identity.MaxTokenLength {
		return nil, fault.New(fault.Unauthenticated, "send an access token in one header, as Authorization: Bearer TOKEN")
	}
	now := time.Now()
	if known, _ := s.tokens.Get(token, now); known != nil {
		if err := s.stands(r.Context(), known.GrantID, now); err != nil {
			return nil, credentialError(err)
		}
		return known, nil
	}
	own, g, err := s.verify(r.Context(), token)
	if err != nil {
		return nil, credentialError(err)
	} else if now.Unix() >= own.Expires {
		return nil, fault.New(fault.Unauthenticated, "the token has expired: refresh it")
	} else if own.Expires > now.Add(s.config.tokenLifetime()+clockSkew).Unix() { // cached, it would outlast its key's rotation
		return nil, fault.New(fault.Unauthenticated, "the token lives longer than token_lifetime allows: refresh it")
	}
	credential := s.reader.Token(own.over(g.Claims), token)
	credential.GrantID, credential.Fields = g.ID, g.fields()
	s.tokens.Put(credential, struct{}{})
	return credential, nil
}

func (s *Server) stands(ctx context.Context, id string, now time.Time) error {
	if seen, ok := s.standing.GetIfPresent(id); ok && now.Sub(seen) < recheckAfter {
		return nil
	}
	_, err := s.readGrant(ctx, id)
	if err == nil {
		s.standing.Set(id, now)
	}
	return err
}

// ProviderToken returns the access token that the provider gave for the
// caller, renewed if it is due. It is for upstreams, and must reach no client.
func (s *Server) ProviderToken(ctx context.Context, credential *identity.Credential) (string, error) {
	if credential.GrantID == "" {
		return "", fault.New(fault.Unauthenticated, "this tool acts with your own account at the identity provider: log in at %s", s.issuer)
	}
	g, err := s.readGrant(ctx, credential.GrantID)
	if err == nil && g.Session.expiresWithin(renewalMargin) {
		err = s.changeGrant(ctx, g.ID, func(held *grant) error {
			if g = held; !g.Session.expiresWithin(renewalMargin) { // another call has renewed it
				return nil
			}
			ctx, cancel := s.provider.step(ctx)
			defer cancel()
			_, err := s.provider.renew(ctx, g.Session)
			return err
		})
	}
	if err != nil {
		return "", credentialError(err)
	}
	return g.Session.AccessToken, nil
}

func credentialError(err error) error {
	if ends(err) || errors.Is(err, errNoGrant) {
		return fault.New(fault.Unauthenticated, "the token was not issued for this endpoint, or its login has ended: log in again")
	}
	return fault.NewOutage("the login cannot be checked just now").Because(err)
}
