package caddymodule

import (
	"fmt"
	"math"
	"time"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/oauth"
	"github.com/ctxgate/ctxgate/internal/rule"
)

// oauth reads the block of `auth oauth`.
func (p *parser) oauth() (*oauth.Config, error) {
	c := new(oauth.Config)
	var token, login config.Duration
	err := p.block(options{
		"public_url":    text("URL", &c.PublicURL),
		"path":          text("PATH", &c.Path),
		"issuer":        text("URL", &c.Issuer),
		"authorize_url": text("URL", &c.AuthorizeURL),
		"token_url":     text("URL", &c.TokenURL),
		"userinfo_url":  text("URL|none", &c.UserinfoURL),
		"client_id":     text("ID", &c.ClientID),
		"client_secret": text("SECRET", &c.ClientSecret),
		"scopes":        list("SCOPE", &c.Scopes),
		"param":         pairs("NAME VALUE", &c.Params),
		"subject_claim": text("NAME", &c.SubjectClaim),
		"trust_roles":   list("ROLE", &c.TrustRoles),
		"roles_claim":   text("NAME", &c.RolesClaim),
		"allow":         text(`"RULE"`, &c.Allow),
		"realm":         text("NAME", &c.Realm),
		"grant": {usage: `SCOPE "RULE"`, repeats: true, read: func(a []string) error {
			if _, twice := c.Grants[a[0]]; twice {
				return p.errorf("the scope %.40q is granted twice; join the rules with ||", a[0])
			}
			if c.Grants == nil {
				c.Grants = map[string]rule.Rule{}
			}
			c.Grants[a[0]] = rule.Rule(a[1])
			return nil
		}},
		"redirect_schemes": list("SCHEME", &c.RedirectSchemes),
		"token_lifetime":   p.duration(&token),
		"login_lifetime":   p.duration(&login),
	})
	seconds := func(d config.Duration) int { return int(math.Ceil(time.Duration(d).Seconds())) }
	c.TokenSeconds, c.LoginSeconds = seconds(token), seconds(login)
	if err == nil {
		if err = c.Validate(); err != nil {
			err = fmt.Errorf("%s: %w", p.lines.find(p.part, err), err)
		}
	}
	return c, err
}
