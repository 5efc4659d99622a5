//go:build postgres

package e2e

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

// migrateState names the transaction that last wrote each row of a schema, so it changes with any write.
func migrateState(t *testing.T, url string) (state string) {
	server, err := sql.Open("pgx", url)
	harness.Check(t, err)
	defer server.Close()
	harness.Check(t, server.QueryRow(`SELECT string_agg(tablename || query_to_xml(format('SELECT xmin, ctid FROM %I', tablename), false, true, '')::text, '' ORDER BY tablename)
		FROM pg_tables WHERE schemaname = current_schema()`).Scan(&state))
	return state
}

func TestAnInstallationMovesToPostgreSQLAndBack(t *testing.T) {
	t.Parallel()
	g, url := backupStart(t, harness.SQLite()), testdb.Postgres(t)
	testdb.Exec(t, url, `CREATE TABLE invoices (id INTEGER); INSERT INTO invoices VALUES (1)`)
	saved, data := backupFill(t, g, "copper"), filepath.Join(g.Dir, "data")
	backupFails(t, g, "is using it", "migrate", "--to", url)
	harness.Check(t, g.Stop())
	records, before := ledgerExport(t, g), backupDigests(t, data)
	backupFails(t, g, "--to URL", "migrate")

	first := backupStart(t, harness.Postgres(url))
	second := first.Replica()
	harness.Contains(t, ledgerRun(t, first, "migrate", "--data-dir", data, "--config", "Caddyfile"), "3 documents, 2 contexts, 1 registered skill and 1 API key")
	ledgerExport(t, second).Equal(t, string(records))
	saved.want(t, first)
	saved.want(t, second)
	backupFails(t, g, "already has data", "migrate", "--to", url)
	backupWantSame(t, data, before)
	testdb.Exec(t, url, `SELECT 1 / count(*) FROM invoices`)

	back := backupStart(t, harness.SQLite())
	ledgerRun(t, back, "restore", backupSave(t, second))
	saved.want(t, back)
}

func TestABackupOfTheWrongDatabaseKeepsTheEarlierOne(t *testing.T) {
	t.Parallel()
	source, wrong := backupStart(t, harness.SQLite()), harness.Prepare(t, harness.Open, harness.Postgres(testdb.Postgres(t)))
	backupFill(t, source, "copper")
	file := backupSave(t, source)
	backupFails(t, wrong, "holds no data", "backup", file)
	harness.Contains(t, ledgerRun(t, wrong, "restore", file), "3 documents")
}

func TestEveryReplicaServesARestore(t *testing.T) {
	t.Parallel()
	source, first := backupStart(t, harness.SQLite()), backupStart(t, harness.Postgres(testdb.Postgres(t)))
	second := first.Replica()
	saved, replaced := backupFill(t, source, "copper"), backupFill(t, first, "silver")
	replaced.want(t, second)
	ledgerRun(t, first, "restore", backupSave(t, source), "--replace")
	for _, g := range []*harness.Gateway{second, first} {
		saved.want(t, g)
		replaced.wantGone(t, g)
	}
}

func TestAMigrationThatFailsLateLeavesNothing(t *testing.T) {
	t.Parallel()
	g, url := backupStart(t, harness.SQLite()), testdb.Postgres(t)
	saved, target := backupFill(t, g, "copper"), backupStart(t, harness.Postgres(url))
	harness.Check(t, g.Stop())
	testdb.Exec(t, url, `CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER lose BEFORE INSERT ON switches FOR EACH ROW EXECUTE FUNCTION lose()`)
	backupFails(t, g, "0 were stored of 1", "migrate", "--to", url)
	harness.JSON(ledgerRun(t, target, "tenant", "list", "--json")).Equal(t, `[]`)
	testdb.Exec(t, url, `DROP TRIGGER lose ON switches`)
	ledgerRun(t, g, "migrate", "--to", url)
	saved.want(t, target)

	password := rand.Text()
	for _, bad := range []string{strings.Replace(url, "://", "://nobody-"+rand.Text()+":"+password+"@", 1), "postgres://a:" + password + "@[/"} {
		if out, err := g.Run("migrate", "--to", bad); err == nil || strings.Contains(out, password) {
			t.Errorf("%v: %s", err, out)
		}
	}
}

func TestASchemaOfANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	g, source := backupStart(t, harness.Postgres(url)), backupStart(t, harness.SQLite())
	g.As("acme", "ann", "write:documents").Upload("notes", `[{"id":"a","text":"lamp"}]`)
	file := backupSave(t, g)
	harness.Check(t, g.Stop())
	harness.Check(t, source.Stop())
	for _, owner := range []string{"oauth", "ledger", "documents"} {
		const change = `UPDATE schema_versions SET version = version + %d WHERE owner = '%s'`
		testdb.Exec(t, url, fmt.Sprintf(change, 1, owner))
		before := migrateState(t, url)
		backupWantRefusal(t, g, file)
		if backupFails(t, source, backupNewer, "migrate", "--to", url); migrateState(t, url) != before {
			t.Errorf("with a newer %s, rows were written", owner)
		}
		testdb.Exec(t, url, fmt.Sprintf(change, -1, owner))
	}
}
