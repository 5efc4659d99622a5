package caddymodule

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/policy"
)

func (p *parser) upstream(c *config.Config, arguments []string) error {
	u := config.Upstream{Name: arguments[0], Kind: arguments[1]}
	p.enter(u.Part())
	known := p.upstreamOptions(&u)
	switch address := arguments[2:]; {
	case u.Kind == config.KindStdio:
		u.Command, u.Dir = address, p.path(".")
		if strings.ContainsAny(address[0], `/\`) {
			u.Command[0] = p.path(address[0])
		}
	case len(address) > 1 && slices.Contains(config.Kinds, u.Kind):
		return p.errorf("write it as `upstream NAME %s ADDRESS`, with its options in a block", u.Kind)
	case u.Kind == config.KindOpenAPI:
		u.Spec, known["base_url"] = p.watched(address[0]), text("URL", &u.URL)
	default:
		u.URL = address[0]
	}
	err := p.block(known)
	c.Upstreams = append(c.Upstreams, u)
	return err
}

func (p *parser) upstreamOptions(u *config.Upstream) options {
	return options{
		"prefix": text("PREFIX", &u.Prefix),
		"allow":  list("NAME", &u.Allow),
		"deny":   list("NAME", &u.Deny),
		"bind": {usage: "FIELD header|query|argument NAME", repeats: true, read: func(a []string) error {
			u.Binds = append(u.Binds, policy.Bind{Field: a[0], In: policy.Place(a[1]), Name: a[2]})
			return nil
		}},
		"set": {usage: "ARGUMENT VALUE", repeats: true, read: func(a []string) error {
			u.Set = append(u.Set, policy.Fixed{Argument: a[0], Value: a[1]})
			return nil
		}},
		"tenancy":     text("context|shared", &u.Tenancy),
		"credential":  p.credential(&u.Credentials),
		"rule":        p.rule(&u.Rule),
		"scopes":      list("SCOPE", &u.Scopes),
		"registrable": p.flag(&u.Registrable),
		"send_context": {usage: "true|false", read: func(a []string) error {
			u.SendContext = new(bool)
			return p.flag(u.SendContext).read(a)
		}},
		"header":          pairs("NAME VALUE", &u.Headers),
		"env":             pairs("NAME VALUE", &u.Env),
		"env_file":        mapped("FILE", &u.EnvFile, p.watched),
		"dir":             mapped("DIR", &u.Dir, p.path),
		"include":         p.selection(&u.Include),
		"exclude":         p.selection(&u.Exclude),
		"timeout":         p.duration(&u.Timeout),
		"max_answer":      size(p, &u.MaxAnswer),
		"revision":        text("DATE", &u.Revision),
		"connection":      text("shared|per_owner", &u.Connection),
		"max_connections": p.count(&u.MaxConnections),
		"idle_timeout":    p.duration(&u.IdleTimeout),
		"lists":           text("shared|per_owner", &u.Lists),
		"reverse_proxy": {usage: ownSyntax, read: func([]string) error {
			helper, proxy := p.WithDispenser(p.NewFromNextSegment()), new(reverseproxy.Handler)
			if err := proxy.UnmarshalCaddyfile(helper.Dispenser); err != nil {
				return err
			}
			err := proxy.FinalizeUnmarshalCaddyfile(helper)
			u.ReverseProxy = caddyconfig.JSON(proxy, nil)
			return err
		}},
	}
}

func (p *parser) selection(into *config.Selection) option {
	return option{usage: "tag|operation NAME...", repeats: true, read: func(a []string) error {
		switch strings.TrimSuffix(a[0], "s") {
		case "tag":
			into.Tags = append(into.Tags, a[1:]...)
		case "operation":
			into.Operations = append(into.Operations, a[1:]...)
		default:
			return p.errorf("begin it with tag or operation, as in `include tag pets`")
		}
		return nil
	}}
}
