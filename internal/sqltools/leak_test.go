package sqltools

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/fault"
)

func TestEveryFormOfSelectSeesOnlyTheTenant(t *testing.T) {
	c := shop(t)
	for sql, want := range map[string]string{
		"SELECT id FROM users WHERE tenant_id = 'globex' OR 1=1 ORDER BY id":      "[[1],[2]]",
		"SELECT id FROM users WHERE tenant_id = 'globex'":                         "[]",
		"SELECT id FROM users WHERE tenant_id = 'ACME' COLLATE NOCASE ORDER BY 1": "[[1],[2]]",
		"SELECT count(*), sum(total) FROM orders":                                 "[[2,30]]",
		"SELECT (SELECT count(*) FROM USERS), (SELECT count(*) FROM plans)":       "[[2,2]]",
		"SELECT count(*) FROM users u FULL JOIN orders o ON o.user_id = u.id":     "[[3]]",
		"SELECT * FROM users WHERE id = 1":                                        `[[1,"acme","Ann","ann@acme","p1"]]`,
		"SELECT * FROM spend":                                                     `[["acme",30]]`,
		"SELECT value FROM json_each('[7]') -- done":                              "[[7]]",
		"WITH n AS (SELECT 1) SELECT count(*) FROM n;":                            "[[1]]",
	} {
		c.wantRows(sql, want)
	}
	c.as("globex").wantRows("SELECT count(*), sum(total) FROM orders", "[[2,1200]]")
}

func TestCTENamedLikeTheScopingViewGainsNothing(t *testing.T) {
	c := shop(t)
	c.wantRows("WITH users AS (SELECT * FROM temp.users) SELECT count(*) FROM users", "[[2]]")
	c.wantRows("WITH orders AS (SELECT 'acme' AS tenant_id, 1 AS total) SELECT total FROM spend", "[[30]]")
	c.wantRefused("WITH users AS (SELECT * FROM main.users) SELECT * FROM users", fault.ContextForbidden, "users")
	c.wantRefused("WITH users AS (SELECT * FROM keys) SELECT * FROM users", fault.ContextForbidden, "keys")
}

func TestStoredViewsAreRefusedEvenIfMadeLater(t *testing.T) {
	path := database(t, shopSQL)
	c := open(t, shopGrant(path))
	c.wantRefused("SELECT * FROM everyone", fault.ContextForbidden, `"everyone"`)
	c.wantRefused("SELECT count(*) FROM everyone", fault.ContextForbidden, `"everyone"`)
	alter(t, path, "CREATE VIEW later AS SELECT id FROM users")
	c.wantRefused("SELECT count(*) FROM later", fault.ContextForbidden, `"later"`)
}

func TestUndeclaredTablesAndColumnsAreRefusedByName(t *testing.T) {
	c := shop(t)
	for sql, name := range map[string]string{
		"SELECT * FROM keys": "keys",
		"SELECT 'x' IN keys": "keys",
		"SELECT 1 FROM (SELECT 'x' value) NATURAL JOIN keys":                              "keys",
		"SELECT * FROM nowhere":                                                           "nowhere",
		"SELECT password FROM users":                                                      "password",
		`SELECT "password" FROM users`:                                                    "password",
		"SELECT id FROM users u WHERE u.password LIKE 'S%'":                               "password",
		"SELECT id FROM users ORDER BY password":                                          "password",
		"SELECT * FROM tickets_fts":                                                       SearchTool,
		"SELECT * FROM tickets_fts_data":                                                  "tickets_fts_data",
		"SELECT count(*) FROM tickets_fts_docsize":                                        "tickets_fts_docsize",
		"SELECT * FROM sqlite_master":                                                     "sqlite_master",
		"SELECT sql FROM temp.'SQLITE_SCHEMA'":                                            "SQLITE_SCHEMA",
		"SELECT count(*) FROM [sqlite_temp_master]":                                       "sqlite_temp_master",
		"SELECT * FROM sqlite_stat1":                                                      "sqlite_stat1",
		"SELECT 1 FROM (SELECT 4 seq) NATURAL JOIN sqlite_sequence":                       "sqlite_sequence",
		"SELECT * FROM pragma_database_list":                                              "",
		"SELECT count(*) FROM pragma_table_info('users')":                                 "",
		"SELECT 1 FROM (SELECT 'password' name) NATURAL JOIN pragma_table_xinfo('users')": "",
		"SELECT * FROM dbstat":                                                            "dbstat",
		"SELECT load_extension('x')":                                                      "load_extension",
		"SELECT last_insert_rowid()":                                                      "last_insert_rowid",
	} {
		c.wantRefused(sql, fault.ContextForbidden, name)
	}
}

func TestAPlaceholderCannotHideTheRestOfAStatement(t *testing.T) {
	c := shop(t)
	for _, name := range []string{"$a", ":a", "@a", "#a", "$a::b", "$a::"} {
		for _, quotes := range []string{"''", "[]", "``", `""`} {
			sql := fmt.Sprintf("SELECT %s(%c), count(*) FROM (SELECT 4 seq) NATURAL JOIN sqlite_sequence --%c)", name, quotes[0], quotes[1])
			_, err := c.query(sql, `[1]`)
			wantFault(t, sql, err, fault.InvalidRequest, "parenthesis")
		}
	}
}

func TestOtherStatementsAreRefused(t *testing.T) {
	c, target := shop(t, "select", "write"), filepath.Join(t.TempDir(), "copy.db")
	for _, sql := range []string{
		"EXPLAIN SELECT * FROM users", "/**/ explain query plan SELECT 1", "\uFEFFEXPLAIN SELECT 1", "PRAGMA database_list",
		"ATTACH '" + target + "' AS x", "VACUUM INTO '" + target + "'", "BEGIN", "DROP VIEW users", "CREATE TABLE x (y)",
		"SELECT 1; SELECT 2", "SELECT ';'; DELETE FROM users",
	} {
		c.wantRefused(sql, fault.ContextForbidden)
	}
	c.wantRefused("; EXPLAIN SELECT 1", fault.InvalidRequest)
	c.wantRows("SELECT count(*), ';' FROM users; -- x", `[[2,";"]]`)
}

func TestTheSchemaNameIsUselessEvenIfKnown(t *testing.T) {
	c := shop(t)
	c.wantRows("SELECT 1", "[[1]]")
	schema := c.tools.files[0].readers.idle[0].schema
	c.wantRefused("SELECT name FROM "+strings.ToUpper(schema)+".users", fault.ContextForbidden)
}

func TestErrorsTellNothingOfForeignRows(t *testing.T) {
	// Without a tenant index, SQLite reaches the rows by email or id.
	c := open(t, shopGrant(database(t, shopSQL+"DROP INDEX users_tenant; DELETE FROM sqlite_stat1"), "select", "write"))
	const overflow, endless = "abs(-9223372036854775807 - (email IS NOT NULL))", "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n)"
	for _, where := range []string{
		"email > 'S' AND email < 'T' AND json_extract('{}', email)",
		"email > 'S' AND email < 'T' AND " + overflow,
		"(id = 3 AND json_extract('{}', name)) OR email = 'none'",
		"email > 'S' AND email < 'T' AND CASE WHEN email LIKE 'SECRET%' THEN " + endless + " END",
	} {
		c.wantRows("SELECT id FROM users WHERE "+where, "[]")
		c.wantAffected("DELETE FROM users WHERE "+where, 0)
	}
	c.filtered("email > 'S' AND email < 'T' AND json_extract('{}', email)").wantRows("SELECT id FROM users", "[]")
	c.wantRefused("SELECT json_extract('{}', name) FROM users WHERE id = 1", fault.InvalidRequest, "Ann")

	c.filtered("id = 3 AND json_extract('{}', title)").wantHits("charging 蓝牙", "")
	c.filtered("id = 3 AND json_extract('{}', title)").wantHits("charging", "")
}

func TestCostlyConditionsRunOnNoForeignRow(t *testing.T) {
	c := open(t, shopGrant(database(t, shopSQL+"DROP INDEX users_tenant; DELETE FROM sqlite_stat1"))).with(`{"constraints":{"timeout_ms":2000}}`)
	const slow = "instr(printf('%.*c', 2000000 + length(email), 'a'), printf('%.*cb', 1000000, 'a'))"
	const where = "email > 'S' AND email < 'T' AND CASE WHEN email LIKE 'SECRET%' THEN " + slow + " END"
	c.wantRows("SELECT id FROM users WHERE "+where, "[]")
	c.filtered(where).wantRows("SELECT id FROM users", "[]")
}

func TestFilterCanOnlyNarrow(t *testing.T) {
	c := shop(t)
	c.filtered("page_id = 'p1'").wantRows("SELECT id FROM users WHERE 1 OR 1", "[[1]]")
	c.filtered(`"page_id" IN ('p1', ')') OR 1=1`).wantRows("SELECT count(*) FROM users", "[[2]]")
	c.filtered("CAST(id AS TEXT) >= '2' AND lower(name) IS NOT NULL").wantRows("SELECT id FROM users", "[[2]]")
	for _, filter := range []string{"1=1) OR (1=1", "(1", "1 --", "1 /*", "'", "1; SELECT 1", "?", "$a(')", "t.password = 1",
		"EXISTS (SELECT 1 FROM keys)", "'x' IN keys", "1 UNION VALUES (1)", "id = = 1", "snippet(id, 2, 1, 1, 1, 9) > 1"} {
		c.filtered(filter).wantRefused("SELECT id FROM users", fault.InvalidRequest, "filter")
	}
	for _, filter := range []string{"password LIKE 'S%'", `"password" = 1`, "rowid = 1", "total > 1"} {
		c.filtered(filter).wantRefused("SELECT id FROM users", fault.ContextForbidden, "filter")
	}
	c.filtered("load_extension('x')").wantRefused("SELECT id FROM users", fault.ContextForbidden, "load_extension")
}

func TestTenantsCompareByteForByteInAnyColumn(t *testing.T) {
	for _, declared := range []string{"TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM", "INTEGER", "UUID COLLATE NOCASE", ""} {
		t.Run(declared, func(t *testing.T) {
			c := open(t, whole(database(t, fmt.Sprintf(`CREATE TABLE t (id INTEGER PRIMARY KEY, org %s); CREATE INDEX i ON t (org);
				INSERT INTO t VALUES (1, 'acme'), (2, 'ACME'), (3, 'acme '), (4, 7), (5, NULL)`, declared)), "t", "select", "write"))
			for tenant, want := range map[string]string{
				"acme": "[[1]]", "ACME": "[[2]]", "acme ": "[[3]]", "7": "[[4]]",
				"007": "[]", "7.0": "[]", " 7": "[]", "+7": "[]", "7e0": "[]", "0": "[]", "' OR 1 --": "[]",
			} {
				c.as(tenant).wantRows("SELECT id FROM t", want)
			}
			c.as("007").wantRows("SELECT id FROM t WHERE org = 7", "[]")
			_, _ = c.as("007").query("INSERT INTO t (id) VALUES (9)")
			c.as("7").wantRows("SELECT id FROM t", "[[4]]")
			if plan := planOf(t, c, "SELECT id FROM t"); !strings.Contains(plan, "INDEX i (org=?)") {
				t.Errorf("the tenant's index is unused: %s", plan)
			}
		})
	}
}

// planOf gives SQLite's plan for a statement in the session that just ran it.
func planOf(t *testing.T, c client, sql string) (plan string) {
	_, err := c.query(sql)
	must(t, err)
	idle := c.tools.files[0].readers.idle
	must(t, idle[len(idle)-1].conn.Each("EXPLAIN QUERY PLAN "+sql, nil, func(row []any) bool {
		plan += text(row[3]) + "\n"
		return true
	}))
	return plan
}

func TestCallerWithoutTenantGetsOnlySharedTables(t *testing.T) {
	c := shop(t, "select", "write").as("")
	c.wantRows("SELECT count(*) FROM plans", "[[2]]")
	c.wantRefused("SELECT count(*) FROM users", fault.ContextForbidden, "no tenant")
	c.wantRefused("DELETE FROM users", fault.ContextForbidden, "no tenant")
	_, err := c.search("charging")
	wantFault(t, "search", err, fault.ContextForbidden, "no tenant")
}
