package caddymodule

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/ctxgate/ctxgate/internal/apikeys"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/identity"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/sqltools"
	"github.com/ctxgate/ctxgate/policy"
)

// DefaultLock is the lock file that is used if it stands beside the Caddyfile.
const DefaultLock = "ctxgate.lock"

func init() {
	httpcaddyfile.RegisterHandlerDirective("ctxgate", parseCaddyfile)
	httpcaddyfile.RegisterDirectiveOrder("ctxgate", httpcaddyfile.Before, "handle")
}

func parseCaddyfile(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	h := &Handler{Lines: sourceLines{}}
	p := &parser{Helper: helper, lines: h.Lines}
	p.Next()
	if p.mark("ctxgate"); p.NextArg() {
		return nil, p.errorf("ctxgate takes only a block; set its path with `path`")
	}
	if err := p.block(p.gatewayOptions(&h.Config)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(p.path(DefaultLock)); err == nil && h.Lock == "" {
		h.Lock = p.watched(DefaultLock)
	}
	skills, _ := skill.Files(h.Skills) // loading reports a missing one
	h.FilesDigest = digest(slices.Concat(p.files, skills))
	return h, h.locate(h.Validate())
}

func digest(files []string) string {
	if len(files) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, file := range files {
		content, _ := os.ReadFile(file) // loading reports a missing one
		hash.Write(append(content, file...))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (p *parser) gatewayOptions(c *config.Config) options {
	return options{
		"path":     text("PATH", &c.Path),
		"data_dir": mapped("DIR", &c.DataDir, p.path),
		"store": {usage: "postgres URL", read: func(a []string) error {
			if c.Postgres = a[1]; a[0] != "postgres" {
				return p.errorf("write `store postgres URL`, or leave the line out for SQLite")
			}
			return nil
		}},
		"replica_address": {usage: "LISTEN [ADVERTISED]", read: func(a []string) error {
			c.Replica.Listen, c.Replica.Advertise = a[0], strings.Join(a[1:], "")
			return nil
		}},
		"time_zone": text("ZONE", &c.TimeZone),
		"mode": parsed(p, "strict|adaptive|none", "strict, adaptive or none", &c.Mode, func(word string) (policy.Mode, bool) {
			mode, err := policy.ParseMode(word)
			return mode, err == nil
		}),
		"auth":     {usage: "jwt|oauth|keys|caddy|none", repeats: true, read: func(a []string) error { return p.auth(c, a[0]) }},
		"context":  {usage: "FIELD claim|value|map NAME [FILE]", repeats: true, read: func(a []string) error { return p.context(c, a) }},
		"cors":     list("ORIGIN", &c.CORS),
		"upstream": {usage: "NAME KIND ADDRESS...", repeats: true, read: func(a []string) error { return p.upstream(c, a) }},
		"skills": {usage: "FILE...", repeats: true, read: func(files []string) error {
			for _, file := range files {
				c.Skills = append(c.Skills, p.path(file))
			}
			return nil
		}},
		"sensitive":   list("FIELD", &c.Sensitive),
		"limit":       p.limit(&c.Limits),
		"ledger":      p.ledger(&c.Ledger),
		"lock":        mapped("FILE", &c.Lock, p.watched),
		"tool_search": p.flag(&c.ToolSearch),
		"registrable": list("ORIGIN", &c.Registrable),
		"contexts": p.nested(options{
			"lifetime":      p.duration(&c.Contexts.Lifetime),
			"max_lifetime":  p.duration(&c.Contexts.MaxLifetime),
			"max_per_owner": p.count(&c.Contexts.MaxPerOwner),
		}),
		"search": p.nested(options{
			"stop_words": list("WORD", &c.Search.StopWords),
			"synonyms": {usage: "WORD WORD...", repeats: true, read: func(words []string) error {
				c.Search.Synonyms = append(c.Search.Synonyms, words)
				return nil
			}},
			"cache": size(p, &c.Search.CacheBytes),
		}),
		"sqlite":     {usage: "FILE", repeats: true, read: func(a []string) error { return p.grant(c, a[0]) }},
		"max_body":   size(p, &c.MaxBody),
		"max_upload": size(p, &c.MaxUpload),
	}
}

func (p *parser) auth(c *config.Config, method string) (err error) {
	var auth config.Auth
	p.enter(config.AuthPart(len(c.Auth)))
	switch method {
	case "none":
		auth.None = true
	case "jwt":
		auth.JWT = new(identity.JWTConfig)
		err = p.block(p.jwtOptions(auth.JWT))
	case "oauth":
		p.mark("auth oauth")
		if auth.OAuth, err = p.oauth(); err == nil {
			auth.OAuth.PublicURL = cmp.Or(auth.OAuth.PublicURL, p.siteOrigin())
		}
	case "keys":
		auth.Keys = new(apikeys.Config)
		err = p.block(keysOptions(auth.Keys))
	case "caddy":
		auth.Caddy = new(identity.CaddyConfig)
		err = p.block(p.caddyUserOptions(auth.Caddy))
	default:
		err = p.errorf("write `auth jwt`, `auth oauth`, `auth keys`, `auth caddy` or `auth none`")
	}
	c.Auth = append(c.Auth, auth)
	return err
}

func (p *parser) context(c *config.Config, arguments []string) error {
	field := config.ContextField{Field: arguments[0]}
	switch source := arguments[1]; {
	case source == "claim" && len(arguments) == 3:
		field.Claim = arguments[2]
	case source == "value" && len(arguments) == 3:
		field.Value = arguments[2]
	case source == "map" && len(arguments) == 4:
		field.Claim, field.Map = arguments[2], p.watched(arguments[3])
	}
	p.mark("context " + field.Field) // Validate explains one that has no source
	c.Context = append(c.Context, field)
	return nil
}

func (p *parser) grant(c *config.Config, file string) error {
	grant := sqltools.Grant{Database: file}
	beside := p.path(file)
	var timeout config.Duration
	err := p.block(options{
		"directory":     mapped("DIR", &grant.Directory, p.path),
		"roles":         list("ROLE", &grant.Roles),
		"scopes":        list("SCOPE", &grant.Scopes),
		"everyone":      p.flag(&grant.Everyone),
		"operations":    list("OPERATION", &grant.Operations),
		"tenant_column": text("NAME", &grant.TenantColumn),
		"no_tenant":     p.flag(&grant.NoTenant),
		"max_rows":      p.count(&grant.MaxRows),
		"max_bytes":     size(p, &grant.MaxBytes),
		"timeout":       p.duration(&timeout),
		"table": {usage: "NAME", repeats: true, read: func(a []string) error {
			table := sqltools.Table{Name: a[0]}
			err := p.block(options{
				"columns":       list("NAME", &table.Columns),
				"operations":    list("OPERATION", &table.Operations),
				"tenant_column": text("NAME", &table.TenantColumn),
				"no_tenant":     p.flag(&table.NoTenant),
			})
			grant.Tables = append(grant.Tables, table)
			return err
		}},
	})
	if grant.TimeoutMS = int(time.Duration(timeout).Milliseconds()); grant.Directory == "" {
		grant.Database = beside
	}
	c.SQLite = append(c.SQLite, grant)
	return err
}
