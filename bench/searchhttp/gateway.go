package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctxgate/ctxgate/bench/gateclient"
	"github.com/ctxgate/ctxgate/bench/internal/cputime"
	"github.com/ctxgate/ctxgate/bench/internal/memory"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
)

const connections = 16

type gateway struct{ *process.Process }

// prepare makes a gateway that trusts its callers, without starting it.
func prepare(block, skills string) (gateway, error) {
	p, err := gateclient.Trusting(block, skills)
	return gateway{p}, err
}

// client is one connection. It is far lighter than an http.Client, which
// matters because it shares the gateway's processors.
type client struct {
	net.Conn
	answers *bufio.Reader
	buffer  bytes.Buffer
}

func (g gateway) dial() (*client, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	return &client{Conn: conn, answers: bufio.NewReaderSize(conn, 32<<10)}, err
}

// post fails unless the answer is a success that holds the text.
func (c *client) post(path, tenant, body, holds string) error {
	c.buffer.Reset()
	fmt.Fprintf(&c.buffer, "POST /mcp/%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n", path, c.RemoteAddr(), len(body))
	if tenant != "" {
		fmt.Fprintf(&c.buffer, "X-MCP-Context: {\"tenant_id\":%q}\r\n", tenant)
	}
	c.buffer.WriteString("\r\n" + body)
	if _, err := c.buffer.WriteTo(c.Conn); err != nil {
		return err
	}
	answer, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if _, err = c.buffer.ReadFrom(answer.Body); err == nil && (answer.StatusCode != http.StatusOK || !bytes.Contains(c.buffer.Bytes(), []byte(holds))) {
		return fmt.Errorf("%s answered %d without %s: %.500s", path, answer.StatusCode, holds, c.buffer.Bytes())
	}
	return err
}

// parallel sends requests 0, 1, 2… over several connections while more says so, and counts them.
func (g gateway) parallel(more func(i int) bool, send func(c *client, i int) error) (int, error) {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	for range connections {
		group.Go(func() error {
			c, err := g.dial()
			if err != nil {
				return err
			}
			defer c.Close()
			for i := int(next.Add(1) - 1); more(i) && err == nil && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				err = send(c, i)
			}
			return err
		})
	}
	err := group.Wait()
	return int(next.Load()) - connections, err
}

func (g gateway) cpu() time.Duration { return cputime.Of(g.PID()) }

func (g gateway) memoryAbove(idle memory.Use) string {
	now := memory.Of(g.PID())
	return fmt.Sprintf("%.0f MB resident above the idle %.0f MB (%.0f MB private)", now.Resident-idle.Resident, idle.Resident, now.Private-idle.Private)
}

// profiled runs work, and with -profile saves what the gateway did meanwhile.
func (g gateway) profiled(name string, work func() error) error {
	if *profile == "" {
		return work()
	}
	var group errgroup.Group
	group.Go(work)
	for _, kind := range [][2]string{{"cpu", "profile?seconds=" + strconv.Itoa(int(duration.Seconds()))}, {"heap", "heap?gc=1"}} {
		if err := gateclient.SaveProfile(g.Process, kind[1], *profile+name+"."+kind[0]); err != nil {
			return err
		}
	}
	return group.Wait()
}

func microseconds(total time.Duration, count int) float64 {
	return total.Seconds() * 1e6 / float64(count)
}
