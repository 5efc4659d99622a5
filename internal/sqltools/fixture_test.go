package sqltools

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/sqlite"
)

// Every value that acme may not see contains "SECRET".
const shopSQL = `
CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, tenant_id TEXT NOT NULL, name TEXT, email TEXT UNIQUE,
	page_id TEXT DEFAULT 'home', password TEXT);
CREATE INDEX users_tenant ON users (tenant_id, name);
INSERT INTO users VALUES (1, 'acme', 'Ann', 'ann@acme', 'p1', 'SECRET1'), (2, 'acme', 'Bob', 'bob@acme', 'p2', 'SECRET2'),
	(3, 'globex', 'SECRET Gus', 'SECRET@globex', 'p1', 'SECRET3'), (4, 'ACME', 'SECRET Al', 'SECRET@ACME', 'p1', 'SECRET4');
CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant_id TEXT, user_id INTEGER REFERENCES users ON DELETE CASCADE, total REAL);
INSERT INTO orders VALUES (1, 'acme', 1, 10), (2, 'acme', 1, 20), (3, 'globex', 3, 400), (4, 'globex', 2, 800);
CREATE TABLE plans (name TEXT); INSERT INTO plans VALUES ('free'), ('pro');
CREATE TABLE keys (value TEXT); INSERT INTO keys VALUES ('SECRET');
CREATE VIEW everyone AS SELECT * FROM users;
CREATE VIEW spend AS SELECT tenant_id, sum(total) AS total FROM orders GROUP BY 1;
CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant_id TEXT, page_id TEXT, title TEXT, body TEXT, note TEXT);
CREATE VIRTUAL TABLE tickets_fts USING fts5(title, body, note, content='tickets', content_rowid='id', tokenize='porter unicode61');
CREATE TRIGGER tickets_add AFTER INSERT ON tickets BEGIN
	INSERT INTO tickets_fts (rowid, title, body, note) VALUES (new.id, new.title, new.body, new.note); END;
INSERT INTO tickets VALUES (1, 'acme', 'p1', 'Charging fails', 'The case stopped charging, and charges nothing', 'SECRET refund'),
	(2, 'acme', 'p2', 'Late parcel', 'My charger has not arrived and the case of the missing parcel is open', NULL),
	(3, 'globex', 'p1', 'SECRET charging', 'SECRET case 蓝牙充电盒不进电', NULL),
	(4, 'acme', 'p1', '耳机故障', '我的蓝牙充电盒突然不进电了，指示灯不亮', NULL),
	(5, 'acme', 'p2', '配对', 'iPhone蓝牙连接经常断开', NULL), (6, 'acme', 'p2', '发票', '请开发票', NULL);
ANALYZE;`

var acme = Caller{Tenant: "acme", Roles: []string{"agent"}}

func shopGrant(path string, operations ...string) Grant {
	return Grant{Database: path, Roles: []string{"agent"}, TenantColumn: "tenant_id", Operations: operations, Tables: []Table{
		{Name: "users", Columns: []string{"id", "tenant_id", "name", "email", "page_id"}},
		{Name: "orders"}, {Name: "spend"}, {Name: "plans", NoTenant: true, Operations: []string{"select"}},
		{Name: "tickets", Columns: []string{"id", "page_id", "title", "body"}},
		{Name: "tickets_fts", Columns: []string{"title", "body"}},
	}}
}

// alter runs a script as the file's own application would.
func alter(t testing.TB, path, script string) {
	t.Helper()
	db, err := sqlite.Open(path, sqlite.Options{})
	must(t, err)
	must(t, db.Write(t.Context(), func(tx *sql.Tx) error { _, err := tx.Exec(script); return err }))
	must(t, db.Close())
}

func database(t testing.TB, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prod.db")
	alter(t, path, script)
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// client calls the tools as one caller with one payload.
type client struct {
	t       testing.TB
	tools   *Tools
	caller  Caller
	payload Payload
}

func open(t testing.TB, grants ...Grant) client {
	t.Helper()
	tools, err := New(Config{Grants: grants})
	must(t, err)
	t.Cleanup(func() { must(t, tools.Close()) })
	return client{t: t, tools: tools, caller: acme}
}

func shop(t testing.TB, operations ...string) client {
	return open(t, shopGrant(database(t, shopSQL), operations...))
}

// whole grants all of one table with the tenant column "org".
func whole(path, table string, operations ...string) Grant {
	return Grant{Database: path, Everyone: true, TenantColumn: "org", Operations: operations, Tables: []Table{{Name: table}}}
}

func (c client) as(tenant string) client {
	c.caller.Tenant = tenant
	return c
}

func (c client) with(payload string) client {
	c.payload = parsePayload(c.t, payload)
	return c
}

func (c client) filtered(filter string) client {
	c.payload.Constraints.Filter = filter
	return c
}

func parsePayload(t testing.TB, text string) (p Payload) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &p))
	return p
}

func encode(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value, json.Deterministic(true))
	must(t, err)
	return string(data)
}

func (c client) query(sql string, params ...string) (*QueryResult, error) {
	arguments := `{"query":` + encode(c.t, sql)
	for _, p := range params {
		arguments += `,"params":` + p
	}
	defer c.awaitOverdue()
	return c.tools.Query(c.t.Context(), c.caller, c.payload, jsontext.Value(arguments+"}"))
}

// awaitOverdue waits for a statement that was slow to heed its timeout, and would have the next refused.
func (c client) awaitOverdue() {
	for deadline := time.Now().Add(time.Minute); c.tools.overdue.add(c.caller.Tenant, 0) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Error("a statement runs on after its timeout")
			return
		}
	}
}

func (c client) search(words string) (*SearchResult, error) {
	return c.tools.Search(c.t.Context(), c.caller, c.payload, jsontext.Value(`{"query":`+encode(c.t, words)+`}`))
}

func (c client) wantRows(sql, want string, params ...string) {
	c.t.Helper()
	if result, err := c.query(sql, params...); err != nil {
		c.t.Errorf("%s: %v", sql, err)
	} else if got := encode(c.t, result.Rows); got != want {
		c.t.Errorf("%s as %q\n got %s\nwant %s", sql, c.caller.Tenant, got, want)
	}
}

func (c client) wantAffected(sql string, want int64) {
	c.t.Helper()
	if result, err := c.query(sql); err != nil {
		c.t.Errorf("%s: %v", sql, err)
	} else if *result.RowsAffected != want {
		c.t.Errorf("%s affected %d rows, want %d", sql, *result.RowsAffected, want)
	}
}

func (c client) wantRefused(sql string, code fault.Code, mentions ...string) {
	c.t.Helper()
	result, err := c.query(sql)
	if err == nil {
		c.t.Errorf("%s was answered: %s", sql, encode(c.t, result))
		return
	}
	wantFault(c.t, sql, err, code, mentions...)
}

func (c client) wantHits(words, ids string) *SearchResult {
	c.t.Helper()
	result, err := c.search(words)
	if err != nil {
		c.t.Fatalf("%s: %v", words, err)
	}
	got := strings.Join(mapped(result.Results, func(h Hit) string { return h.ID }), " ")
	if text := encode(c.t, result); got != ids || strings.Contains(text, "SECRET") {
		c.t.Fatalf("%s: want ids %q, got %s", words, ids, text)
	}
	return result
}

func wantFault(t testing.TB, what string, err error, code fault.Code, mentions ...string) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Errorf("%s: want %s, got %v", what, code, err)
		return
	}
	message := fault.From(err).Message
	for _, mention := range mentions {
		if !strings.Contains(message, mention) {
			t.Errorf("%s: %q does not mention %q", what, message, mention)
		}
	}
	if strings.Contains(message, "SECRET") {
		t.Errorf("%s: leaked in %q", what, message)
	}
}
