package cli

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/caddymodule"
	"github.com/ctxgate/ctxgate/internal/config"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/policy"
)

type sidecar struct {
	to, kind, listen, mode, dataDir string
	skills, context, headers        []string
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "sidecar",
		Usage: "--to URL [--skills FILE] [--context FIELD=VALUE] [--listen ADDRESS]",
		Short: "Runs a gateway on loopback before one service, with no Caddyfile",
		Long: `Runs a gateway before one service. It authenticates nobody, so it listens on
loopback only, and callers name their own tenant unless --context fixes it.`,
		CobraFunc: func(cmd *cobra.Command) {
			s, flags := new(sidecar), cmd.Flags()
			flags.StringVar(&s.to, "to", "", "The service's `URL`")
			flags.StringVar(&s.kind, "kind", "", "Its `KIND`: mcp, sse, websocket or http (default: by the URL and the skills)")
			flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "The loopback `ADDRESS` to serve on")
			flags.StringVar(&s.mode, "mode", string(policy.Strict), "The `MODE` of calls that name none")
			flags.StringVar(&s.dataDir, "data-dir", "", "The `DIR` for contexts and documents (default: one for each --to)")
			flags.StringArrayVar(&s.skills, "skills", nil, "A skills `FILE` or glob; may be repeated")
			flags.StringArrayVar(&s.context, "context", nil, "Fix a field, as `FIELD=VALUE`, such as tenant_id=acme; may be repeated")
			flags.StringArrayVar(&s.headers, "header", nil, "A `HEADER` for the service, such as 'Authorization: Bearer {env.TOKEN}'; may be repeated")
			cmd.Args, cmd.RunE = cobra.NoArgs, func(*cobra.Command, []string) error { return s.run(cmd) }
			_ = cmd.MarkFlagRequired("to")
		},
	})
}

func (s *sidecar) run(cmd *cobra.Command) error {
	address, err := loopbackAddress(s.listen)
	if err != nil {
		return err
	}
	settings, err := s.config()
	if err != nil {
		return err
	}
	handler := caddyconfig.JSONModuleObject(caddymodule.Handler{Config: settings}, "handler", "ctxgate", nil)
	server := &caddyhttp.Server{
		Listen:    []string{address},
		Routes:    caddyhttp.RouteList{{HandlersRaw: []json.RawMessage{handler, json.RawMessage(`{"handler":"static_response","status_code":404}`)}}},
		AutoHTTPS: &caddyhttp.AutoHTTPSConfig{Disabled: true},
	}
	caddy.TrapSignals()
	err = caddy.Run(&caddy.Config{
		Admin:   &caddy.AdminConfig{Disabled: true, Config: &caddy.ConfigSettings{Persist: new(false)}},
		AppsRaw: caddy.ModuleMap{"http": caddyconfig.JSON(caddyhttp.App{Servers: map[string]*caddyhttp.Server{"sidecar": server}}, nil)},
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "MCP is served at http://%s%s\nSee its calls at http://%[1]s%[2]s/console, or with: ctxgate trace --data-dir %[3]q\n", address, config.DefaultPath, settings.DataDir)
	select {} // until a signal ends the process
}

func loopbackAddress(listen string) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		host, port = "", listen
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || !address.Addr().IsLoopback() || address.Port() == 0 {
		return "", fmt.Errorf("--listen %s: a sidecar trusts every caller, so it takes a loopback address such as 127.0.0.1:8080; to serve others, write a Caddyfile with `auth`", listen)
	}
	return address.String(), nil
}

func (s *sidecar) config() (settings config.Config, err error) {
	settings = config.Config{Auth: []config.Auth{{None: true}}, Skills: s.skills, DataDir: s.dataDir}
	if settings.DataDir == "" {
		settings.DataDir = filepath.Join(caddy.AppDataDir(), fmt.Sprintf("ctxgate-sidecar-%.6x", sha256.Sum256([]byte(s.to))))
	}
	if settings.Mode, err = policy.ParseMode(s.mode); err != nil {
		return settings, err
	}
	for _, pair := range s.context {
		field, value, _ := strings.Cut(pair, "=")
		if value == "" {
			return settings, fmt.Errorf("--context %s: write it as FIELD=VALUE", field)
		}
		settings.Context = append(settings.Context, config.ContextField{Field: field, Value: value})
	}
	upstream, err := s.upstream()
	settings.Upstreams = []config.Upstream{upstream}
	return settings, cmp.Or(err, settings.Validate())
}

// upstream takes its name, and failing --kind its kind, from the skills.
func (s *sidecar) upstream() (config.Upstream, error) {
	u := config.Upstream{Kind: s.kind, URL: s.to, Headers: map[string]string{}}
	definitions, err := skill.Load(s.skills)
	for _, d := range definitions {
		if u.Name = cmp.Or(u.Name, d.Upstream); d.Path != "" {
			u.Kind = cmp.Or(u.Kind, config.KindHTTP)
		}
	}
	if strings.HasPrefix(s.to, "ws") {
		u.Kind = cmp.Or(u.Kind, config.KindWebSocket)
	} else if strings.HasSuffix(s.to, "/sse") {
		u.Kind = cmp.Or(u.Kind, config.KindSSE)
	}
	u.Name, u.Kind = cmp.Or(u.Name, "service"), cmp.Or(u.Kind, config.KindMCP)
	for _, header := range s.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return u, errors.New("--header: write it as 'Name: value'")
		}
		u.Headers[name] = strings.TrimSpace(value)
	}
	return u, err
}
