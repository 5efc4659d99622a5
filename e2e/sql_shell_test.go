//go:build external

package e2e

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// sqlShop marks every value that the tenant acme may not see with SECRET.
const sqlShop = `
PRAGMA journal_mode = WAL;
CREATE TABLE users (id INTEGER PRIMARY KEY, tenant_id TEXT COLLATE NOCASE, name TEXT, email TEXT UNIQUE, page_id TEXT, password TEXT);
INSERT INTO users VALUES (1, 'acme', 'Ann', 'ann@acme', 'canvas_123', 'SECRET'), (2, 'acme', 'Bob', 'bob@acme', 'canvas_9', 'SECRET'),
	(3, 'globex', 'SECRET Gus', 'SECRET@globex', 'canvas_123', 'SECRET'), (4, 'ACME', 'SECRET Ace', 'SECRET@ACME', 'canvas_123', 'SECRET');
CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant_id TEXT, user_id INTEGER, total INTEGER);
INSERT INTO orders VALUES (1, 'acme', 1, 10), (2, 'acme', 3, 20), (3, 'globex', 1, 400);
CREATE TABLE seats (id INTEGER PRIMARY KEY, org INTEGER);
INSERT INTO seats VALUES (1, 7);
CREATE TABLE plans (name); INSERT INTO plans VALUES ('free');
CREATE TABLE keys (value); INSERT INTO keys VALUES ('SECRET');
CREATE VIEW everyone AS SELECT name FROM users;
CREATE VIEW spend AS SELECT tenant_id, sum(total) AS total FROM orders GROUP BY 1;
CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant_id TEXT, title TEXT, body TEXT);
INSERT INTO tickets VALUES (1, 'acme', 'Invoice', 'The invoice for the case that was charged twice is missing from my account'),
	(2, 'acme', 'Charging fails', 'Battery stopped charging'), (3, 'globex', 'SECRET charging', 'SECRET battery 蓝牙充电盒不进电'),
	(4, 'acme', '耳机故障', '我的蓝牙充电盒突然不进电了'), (5, 'acme', '配对', '蓝牙连不上'), (6, 'acme', '发票', '请问怎么开发票'),
	(7, 'acme', 'Parcel', 'Late'), (8, 'acme', 'Screen', 'Flickers');
CREATE VIRTUAL TABLE tickets_fts USING fts5(title, body, content='tickets', content_rowid='id', tokenize='porter unicode61');
INSERT INTO tickets_fts (tickets_fts) VALUES ('rebuild');
CREATE VIRTUAL TABLE "help pages" USING fts5(title, tenant_id UNINDEXED);
INSERT INTO "help pages" (rowid, title, tenant_id) VALUES (100, 'Battery care', 'acme'), (101, 'SECRET battery', 'globex');
ANALYZE;`

const sqlShopGrants = `
sqlite prod.db {
	scopes sql.write
	tenant_column tenant_id
	operations select write
	table orders
}
sqlite prod.db {
	roles agent
	tenant_column tenant_id
	max_rows 100
	table users {
		columns id tenant_id name email page_id
	}
	table orders
	table spend
	table tickets_fts
	table "help pages"
	table seats {
		tenant_column org
	}
	table plans {
		no_tenant
	}
}
`

// sqlShell runs a script in the sqlite3 shell, and returns what it printed.
func sqlShell(t *testing.T, path, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sqlite3", "-batch", "-bail", path)
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("sqlite3: %v\n%.2000s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func sqlShopGateway(t *testing.T) (g *harness.Gateway, path string) {
	t.Parallel()
	g = harness.Prepare(t, harness.Tenants+sqlShopGrants)
	path = filepath.Join(g.Dir, "prod.db")
	sqlShell(t, path, sqlShop)
	harness.Check(t, g.Start())
	return g, path
}

func sqlAgent(g *harness.Gateway, tenant, scope string) harness.Caller {
	return g.AsClaims(harness.Claims{"org_id": tenant, "sub": "ann", "roles": []string{"agent"}, "scope": scope})
}

// sqlShopDoors runs a test through each door as an agent of acme. No answer may
// hold a SECRET, and the file must stay as it was.
func sqlShopDoors(t *testing.T, test func(*testing.T, sqlDoor)) {
	g, path := sqlShopGateway(t)
	before, err := os.ReadFile(path)
	harness.Check(t, err)
	for _, name := range append([]string{"REST"}, harness.Eras...) {
		t.Run(name, func(t *testing.T) {
			agent := sqlAgent(g, "acme", "").For(t)
			door := sqlREST(agent)
			if name != "REST" {
				door = sqlMCP(agent.MCP(name))
			}
			test(t, func(tool, arguments, payload string) harness.Reply {
				r := door(tool, arguments, payload)
				if strings.Contains(string(r.Body), "SECRET") {
					t.Errorf("%s leaked in %s", arguments, r.Body)
				}
				return r
			})
		})
	}
	harness.Check(t, g.Stop())
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
		t.Errorf("reading altered the file (%v)", err)
	}
}

func sqlProvenance(r harness.Reply) harness.JSON {
	return cmp.Or(r.Get("context_provenance"), r.Get("result._meta.context_provenance"))
}

func TestSQLSeesOnlyTheTenantsRows(t *testing.T) {
	sqlShopDoors(t, func(t *testing.T, call sqlDoor) {
		for sql, rows := range map[string]string{
			"SELECT id FROM users WHERE tenant_id = 'globex' OR 1=1 ORDER BY 1":                  `[[1],[2]]`,
			"SELECT * FROM users WHERE id = 1":                                                   `[[1,"acme","Ann","ann@acme","canvas_123"]]`,
			"SELECT o.id, u.name FROM orders o LEFT JOIN users u ON u.id = o.user_id ORDER BY 1": `[[1,"Ann"],[2,null]]`,
			"SELECT (SELECT sum(total) FROM orders), (SELECT count(*) FROM plans)":               `[[30,1]]`,
			"WITH users AS (SELECT * FROM temp.users) SELECT count(*) FROM users":                `[[2]]`,
			"SELECT * FROM spend": `[["acme",30]]`,
			"SELECT id FROM users WHERE email > 'S' AND email < 'T' AND json_extract('{}', email) IS NOT NULL": `[]`,
		} {
			sqlRows(t, call.query(sql, `null`), rows)
		}
		r := call("sqlite_query", `{"query":"SELECT id FROM users WHERE name IN (?, ?)","params":["Bob","' OR 1=1 --"]}`, `null`)
		sqlRows(t, r, `[[2]]`)
		sqlProvenance(r).Want(t, `{"applied_filters":["tenant_id"],"sql":{"resources":["sqlite://./prod.db#users"]}}`)
	})
}

func TestSQLOutsideTheGrantIsRefusedByName(t *testing.T) {
	sqlShopDoors(t, func(t *testing.T, call sqlDoor) {
		for sql, name := range map[string]string{
			"SELECT * FROM keys": "keys", "SELECT password FROM users": "password", "SELECT * FROM everyone": "everyone",
			"WITH users AS (SELECT * FROM main.users) SELECT * FROM users": "users",
			"SELECT * FROM sqlite_master":                                  "sqlite_master", "SELECT sql FROM sqlite_temp_schema": "sqlite_temp_schema", "SELECT * FROM sqlite_stat1": "sqlite_stat1",
			"SELECT * FROM tickets_fts_data": "tickets_fts_data", `SELECT * FROM "help pages_content"`: "help pages_content",
			"SELECT * FROM pragma_database_list": "", "SELECT * FROM pragma_table_info('users')": "",
			"EXPLAIN SELECT * FROM users": "EXPLAIN", "PRAGMA database_list": "PRAGMA", "ATTACH 'prod.db' AS again": "ATTACH",
			"SELECT load_extension('none')": "load_extension", "SELECT 1; SELECT 2": "second statement",
			"DELETE FROM orders": "DELETE", "DROP TABLE users": "DROP",
		} {
			contextsRefused(t, call.query(sql, `null`), "context_forbidden", name)
		}
	})
}

func TestPayloadNarrowsTheGrant(t *testing.T) {
	sqlShopDoors(t, func(t *testing.T, call sqlDoor) {
		const users = `{"resources":[{"uri":"sqlite://.%2Fprod%2Edb#%75sers","type":"database_table","schema":{"columns":{"id":"INTEGER"}}}]}`
		sqlRows(t, call.query("SELECT * FROM users ORDER BY 1", users), `[[1],[2]]`)
		contextsRefused(t, call.query("SELECT name FROM users", users), "context_forbidden", "name")
		contextsRefused(t, call.query("SELECT 1 FROM orders", users), "context_forbidden", "orders")
		sqlRows(t, call.query("SELECT id FROM users WHERE 1 OR 1", `{"constraints":{"filter":"page_id = 'canvas_123'"}}`), `[[1]]`)

		const count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
		sqlAnswer(call.query(count+"SELECT i FROM n", `{"constraints":{"max_rows":2}}`)).Want(t, `{"rows":[[1],[2]],"truncated":true,"truncated_by":"max_rows"}`)
		sqlAnswer(call.query(count+"SELECT i FROM n", `{"constraints":{"max_rows":5000}}`)).Want(t, `{"row_count":100,"truncated":true}`)
		contextsRefused(t, call.query(count+"SELECT count(*) FROM n", `{"constraints":{"timeout_ms":30}}`), "upstream_timeout", "30")
		harness.Eventually(t, "the query to stop", func() bool { return call.query("SELECT 1", `null`).Refusal() == "" })

		for payload, want := range map[string][]string{
			`{"constraints":{"filter":"1=1) OR (1=1"}}`:                                                                    {"invalid_request", "filter"},
			`{"constraints":{"allowed_operations":["SELECT","DELETE"]}}`:                                                   {"context_forbidden", "DELETE"},
			`{"resources":[{"uri":"sqlite://./prod.db#keys"}]}`:                                                            {"context_forbidden", "keys"},
			`{"resources":[{"uri":"sqlite://./../prod.db#users"}]}`:                                                        {"context_forbidden"},
			`{"resources":[{"uri":"sqlite://./%2e%2e/prod.db#users"}]}`:                                                    {"context_forbidden"},
			`{"resources":[{"uri":"sqlite://./data/ctxgate.db#contexts"}]}`:                                                {"context_forbidden"},
			`{"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":["nick"]}}]}`:                             {"invalid_request", "nick", "name TEXT"},
			`{"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":{"id":"TEXT"}}}]}`:                        {"invalid_request", "id TEXT", "id INTEGER"},
			`{"resources":[{"uri":"sqlite://./prod.db#users","schema":{"columns":[{"name":"password"}]}}]}`:                {"context_forbidden", "password"},
			`{"resources":[{"uri":"sqlite://./prod.db#tickets_fts","type":"fts5_table","schema":{"tokenize":"trigram"}}]}`: {"invalid_request", "trigram", "porter unicode61"},
		} {
			contextsRefused(t, call.query("SELECT id FROM users", payload), want[0], want[1:]...)
		}
	})
}

func TestFullTextSearchOverTheUsersTables(t *testing.T) {
	sqlShopDoors(t, func(t *testing.T, call sqlDoor) {
		const tickets = `{"resources":[{"uri":"sqlite://./prod.db#tickets_fts","type":"fts5_table","schema":{"tokenize":"porter unicode61"}}]}`
		r := call("sqlite_fts_search", `{"query":"charges"}`, tickets)
		sqlAnswer(r).Want(t, `{"results":[{"id":"2","title":"Charging fails","score":1},{"id":"1"}],"total_matched":2}`)
		sqlProvenance(r).Want(t, `{"applied_filters":["tenant_id"],"sql":{"table_wide_statistics":true}}`)
		sqlAnswer(call("sqlite_fts_search", `{"query":"蓝牙充电 不进电"}`, tickets)).Want(t, `{"results":[{"id":"4"},{"id":"5"}]}`)
		sqlAnswer(call("sqlite_fts_search", `{"query":"tenant_id:globex OR \"* NEAR("}`, tickets)).Want(t, `{"results":[]}`)
		sqlAnswer(call("sqlite_fts_search", `{"query":"battery stopped"}`, `null`)).Want(t,
			`{"results":[{"id":"2","score":1},{"id":"100","resource":"sqlite://./prod.db#help%20pages"}]}`)
		sqlAnswer(call("sqlite_fts_search", `{"query":"battery care"}`, `null`)).Want(t, `{"results":[{"id":"100","score":1},{"id":"2"}]}`)
		sqlAnswer(call("sqlite_fts_search", `{"query":"battery care"}`, `{"constraints":{"max_rows":1}}`)).Want(t, `{"results":[{"id":"100"}],"truncated":true}`)
	})
}

func TestSQLGrantsFollowTheCredential(t *testing.T) {
	g, _ := sqlShopGateway(t)
	nobody := g.As("acme", "ann")
	if _, listed := nobody.MCP(harness.Modern).Tools()["sqlite_query"]; listed {
		t.Error("the tool is listed to a caller without a grant")
	}
	if r := sqlREST(nobody).query("SELECT 1", `null`); r.Status != 403 && r.Status != 404 {
		t.Errorf("a caller without a grant got %d %s", r.Status, r.Body)
	}
	sqlREST(g.As("acme", "ann", "sql.write")).query("SELECT 1 FROM users", `null`).Want(403, "")
	sqlREST(sqlAgent(g, "acme", "")).query("DELETE FROM orders", `null`).Want(403, "")
	for tenant, rows := range map[string]string{"acme": `[[2,0]]`, "ACME": `[[1,0]]`, "Acme": `[[0,0]]`, "7": `[[0,1]]`, "007": `[[0,0]]`} {
		sqlRows(t, sqlREST(sqlAgent(g, tenant, "")).query("SELECT (SELECT count(*) FROM users), (SELECT count(*) FROM seats)", `null`), rows)
	}
}

func TestSQLWritesTouchOnlyTheTenantsRows(t *testing.T) {
	g, path := sqlShopGateway(t)
	call := sqlREST(sqlAgent(g, "acme", "sql.write"))
	for _, sql := range []string{
		"INSERT OR REPLACE INTO orders VALUES (3, 'acme', 1, 0)", "REPLACE INTO orders VALUES (3, 'acme', 1, 0)",
		"INSERT INTO orders VALUES (3, 'acme', 1, 0) ON CONFLICT DO UPDATE SET total = 0", "UPDATE OR REPLACE orders SET id = 3 WHERE id = 1",
		"INSERT INTO orders VALUES (8, 'globex', 1, 0)", "UPDATE orders SET tenant_id = 'globex'", "DELETE FROM users",
	} {
		call.query(sql, `null`).Want(403, `{"error":"context_forbidden"}`)
	}
	call.query("DELETE FROM orders", `{"constraints":{"allowed_operations":["SELECT"]}}`).Want(403, "")
	sqlAnswer(call.query("UPDATE orders SET total = total + 1 WHERE 1 OR 1=1", `null`)).Want(t, `{"rows_affected":2}`)
	sqlAnswer(call.query("DELETE FROM orders WHERE user_id = 1", `null`)).Want(t, `{"rows_affected":1}`)
	sqlAnswer(call.query("INSERT INTO orders (total) VALUES (5)", `null`)).Want(t, `{"last_insert_id":4}`)
	if got := sqlShell(t, path, "SELECT id, tenant_id, total FROM orders"); got != "2|acme|21\n3|globex|400\n4|acme|5" {
		t.Errorf("the file holds\n%s", got)
	}
}

func TestSQLFollowsAnotherProgramsLog(t *testing.T) {
	g, path := sqlShopGateway(t)
	call := sqlREST(sqlAgent(g, "acme", ""))
	sqlRows(t, call.query("SELECT count(*) FROM orders", `null`), `[[2]]`)
	sqlShell(t, path, "INSERT INTO orders VALUES (7, 'acme', 1, 1); CREATE VIEW later AS SELECT * FROM users;")
	if log, err := os.Stat(path + "-wal"); err != nil || log.Size() == 0 {
		t.Fatalf("the change is not in the log: %v", err)
	}
	sqlRows(t, call.query("SELECT count(*) FROM orders", `null`), `[[3]]`)
	contextsRefused(t, call.query("SELECT count(*) FROM later", `null`), "context_forbidden", "later")
}

func TestGrantedFileCannotLeaveItsDirectoryByLink(t *testing.T) {
	g, path := sqlShopGateway(t)
	outside := filepath.Join(t.TempDir(), "other.db")
	sqlShell(t, outside, sqlShop)
	harness.Check(t, os.Symlink(outside, path+".link"))
	call := sqlREST(sqlAgent(g, "acme", ""))
	call.query("SELECT 1 FROM users", `{"resources":[{"uri":"sqlite://./prod.db.link#users"}]}`).Want(403, "")
	harness.Check(t, os.Rename(path+".link", path))
	call.query("SELECT 1 FROM users", `null`).Want(503, `{"error":"unavailable"}`)
}
