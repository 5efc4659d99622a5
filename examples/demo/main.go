// Command demo runs a gateway before a small MCP server, with two tenants, and
// shows what it lets through. It stays up until it is interrupted.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/examples/books"
	"github.com/ctxgate/ctxgate/internal/testissuer"
)

const acme, beijing = books.Acme, books.Beijing

var (
	//go:embed Caddyfile
	caddyfile string
	//go:embed skills.yaml
	skills string
	//go:embed documents
	documents embed.FS
)

func main() {
	binary := flag.String("gateway", "bin/ctxgate", "the gateway's binary, from `make build`")
	port := flag.Int("port", 8080, "the port to serve on, if it is free")
	flag.Parse()
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	if err := run(ctx, *binary, *port); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, port int) (err error) {
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	upstream := httptest.NewServer(books.Handler())
	defer upstream.Close()
	issuer := testissuer.New("https://login.demo.invalid", "ctxgate-demo")
	gateway, err := process.Start(process.Options{
		Binary: binary, Port: ifFree(port), Env: []string{"BOOKS_URL=" + upstream.URL},
		Files: map[string]string{"Caddyfile": caddyfile, "skills.yaml": skills, "jwks.json": string(issuer.JWKS())},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gateway.Close()) }()

	token := func(tenant, user, scope string) string {
		return issuer.Token(testissuer.Claims{"org_id": tenant, "sub": user, "scope": scope, "exp": time.Now().AddDate(0, 1, 0).Unix()})
	}
	t := tour{
		url:        gateway.URL + "/mcp",
		tokens:     map[string]string{acme: token(acme, "ann", "write:documents"), beijing: token(beijing, "li", "write:documents")},
		adminToken: token(acme, "ann", "admin"),
	}
	if err := t.give(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-gateway.Exited():
		return fmt.Errorf("the gateway stopped:\n%s", gateway.Logs())
	}
}

// ifFree is the port, or 0 for any other if it is busy.
func ifFree(port int) int {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return 0
	}
	listener.Close()
	return port
}
