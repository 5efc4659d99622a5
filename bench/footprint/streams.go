package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/mock"
	"github.com/ctxgate/ctxgate/internal/mcp"
)

const (
	openers = 8
	// spareDescriptors are left for all that is not a stream.
	spareDescriptors = 200
)

// kind is a way to open a stream.
type kind struct {
	name string
	// begin does what must come first, sets the headers, and gives the request's body.
	begin func(gateclient.Caller) (string, error)
	// opening is in the stream's first line of data, if it has to have one.
	opening string
}

var (
	legacyGET = kind{name: "GET in a session", begin: initialize}
	listen    = kind{name: mcp.Listen, opening: mcp.Acknowledged, begin: func(c gateclient.Caller) (string, error) {
		c.Header.Set(mcp.HeaderVersion, mcp.Modern)
		c.Header.Set(mcp.HeaderMethod, mcp.Listen)
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"notifications":{"toolsListChanged":true},"_meta":{%q:%q,%q:{}}}}`,
			mcp.Listen, mcp.MetaVersion, mcp.Modern, mcp.MetaCapabilities), nil
	}}
)

func initialize(c gateclient.Caller) (string, error) {
	response, err := c.Open("", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+mcp.Rev20251125+
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if answer, err := io.ReadAll(response.Body); err != nil || response.Header.Get(mcp.HeaderSession) == "" {
		return "", errors.Join(fmt.Errorf("initialize opened no session: %.500s", answer), err)
	}
	c.Header.Set(mcp.HeaderSession, response.Header.Get(mcp.HeaderSession))
	c.Header.Set(mcp.HeaderVersion, mcp.Rev20251125)
	_, err = c.Fetch("", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, "")
	return "", err
}

func benchStreams() error {
	fmt.Printf("%-22s %-30s %8s %17s %15s\n", "Idle streams", "through", "streams", "at the upstream", "private, each")
	for _, k := range []kind{legacyGET, listen} {
		for _, h := range []*holding{
			{through: "gateway, " + mcp.Rev20251125 + " upstream", prepare: gateway, upstream: &mock.Server{Legacy: true}},
			{through: "gateway, " + mcp.Modern + " upstream", prepare: gateway, upstream: &mock.Server{}},
			{through: "reverse_proxy", prepare: gateclient.Baseline, upstream: &mock.Server{}},
		} {
			h.kind, h.upstream.Tools, h.upstream.Changing = k, mock.Tools(10), true
			if err := h.measure(); err != nil {
				return fmt.Errorf("%s through %s: %w", k.name, h.through, err)
			}
		}
	}
	return nil
}

// holding is one process with many streams of a kind.
type holding struct {
	kind
	through  string
	prepare  side
	upstream *mock.Server

	opened, ended atomic.Int64
}

// abrupt makes a connection free its port as soon as it is closed, not a minute later.
func abrupt(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) }

func (h *holding) measure() error {
	service := httptest.NewUnstartedServer(h.upstream)
	service.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context { abrupt(conn); return ctx }
	service.Start()
	defer service.Close()
	site, err := h.prepare(service.URL)
	if err != nil {
		return err
	}
	defer site.Close()
	if err := site.Start(); err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	before := atRest(site)
	if err := h.openAll(usersOf(ctx, site)); err != nil {
		return err
	}
	each := (atRest(site) - before) * 1e3 / float64(h.opened.Load())
	if ended := h.ended.Load(); ended > 0 {
		return fmt.Errorf("%d streams ended:\n%.2000s", ended, site.Logs())
	}
	fmt.Printf("%-22s %-30s %8d %17d %12.1f KB\n", h.name, h.through, h.opened.Load(), h.upstream.Streams.Load(), each)
	if *profile == "" {
		return nil
	}
	file := *profile + strings.NewReplacer(" ", "-", "/", "-", ",", "").Replace(h.name+" "+h.through)
	return errors.Join(gateclient.SaveProfile(site.Process, "heap?gc=1", file+".heap"), gateclient.SaveProfile(site.Process, "goroutine?debug=1", file+".goroutines"))
}

// usersOf makes callers whose connections last as long as the context.
func usersOf(ctx context.Context, site gateclient.Site) []gateclient.Caller {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: openers, DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		if err == nil {
			abrupt(conn)
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}}}
	users := make([]gateclient.Caller, *callers)
	for i := range users {
		users[i] = site.As(fmt.Sprint("tenant-", i/10), fmt.Sprint("user-", i))
		users[i].Client = client
	}
	return users
}

// openAll stops short if descriptors would run out, since a stream may take two.
func (h *holding) openAll(users []gateclient.Caller) error {
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(openers)
	for i := 0; i < *streams && ctx.Err() == nil && uint64(h.opened.Load()+h.upstream.Streams.Load()+spareDescriptors) < descriptors.Max; i++ {
		group.Go(func() error { return h.open(users[i%len(users)]) })
	}
	return group.Wait()
}

func (h *holding) open(c gateclient.Caller) error {
	c.Header = c.Header.Clone()
	body, err := h.begin(c)
	if err != nil {
		return err
	}
	response, err := c.Open("", body) //nolint:bodyclose // its connection is closed
	if err != nil {
		return err
	}
	events := bufio.NewScanner(response.Body)
	for events.Scan() && !strings.Contains(events.Text(), h.opening) {
	}
	if response.StatusCode != http.StatusOK || !strings.Contains(events.Text(), h.opening) {
		return fmt.Errorf("the stream did not open: %s %s", response.Status, events.Text())
	}
	h.opened.Add(1)
	go func() {
		_, _ = io.Copy(io.Discard, response.Body) // any end counts
		h.ended.Add(1)
	}()
	return nil
}
