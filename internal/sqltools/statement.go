package sqltools

import (
	"regexp"
	"slices"
	"strings"
)

const maxQueryBytes = 128 << 10

// statement is the outline of a caller's SQL: enough to set a session up for
// it. What it may touch is for SQLite to decide, in that session.
type statement struct {
	sql    string
	tokens tokens // without comments
	op     operations
	nested bool // it has a subquery

	// For writes.
	target   token
	alias    token    // the target, if it has no alias
	columns  []string // an INSERT's column list
	orIgnore bool
}

var verbs = map[string]operations{
	"select": opSelect, "values": opSelect, "insert": opInsert, "replace": opInsert, "update": opUpdate, "delete": opDelete,
}

// otherVerbs start the rest of SQLite's statements.
var otherVerbs = setOf(`alter analyze attach begin commit create detach drop end explain pragma reindex release
	rollback savepoint vacuum`)

// internalTable matches the tables that no view can stand in front of. The
// authorizer refuses them too, but SQLite does not ask it about the columns
// of a NATURAL or USING join.
var internalTable = regexp.MustCompile(`(?i)^sqlite_((temp_)?(master|schema)|sequence|stat\d)$`)

func parseStatement(sql string) (*statement, error) {
	if len(sql) > maxQueryBytes {
		return nil, tooLarge("the query is longer than %d bytes; send long values in params", maxQueryBytes)
	}
	if strings.Contains(sql, "\x00") {
		return nil, invalid("the query holds a NUL character; send such values in params")
	}
	ts := withoutComments(lex(sql))
	for ts.at(len(ts) - 1).is(";") {
		ts = ts[:len(ts)-1]
	}
	if len(ts) == 0 {
		return nil, invalid("the query is empty: send one SQL statement")
	}
	st := &statement{sql: sql, tokens: ts}
	verb, err := st.findVerb()
	if err != nil {
		return nil, err
	}
	for i, t := range ts {
		switch {
		case t.is(";"):
			return nil, forbidden("the query holds a second statement: send one per call")
		case t.kind == tokenParameter && ts.at(i+1).is("("): // see lex
			return nil, invalid("the placeholder %.40s is followed by a parenthesis: put an operator between them", t.text)
		case len(t.text) > len("sqlite_") && internalTable.MatchString(t.name()):
			return nil, forbidden("table %q is not granted: SQLite's own tables never are", t.name())
		case i != verb && (t.is("select") || t.is("values")):
			st.nested = true
		}
	}
	if st.op != opSelect {
		return st, st.outlineWrite(ts[verb:])
	}
	return st, nil
}

func withoutComments(ts tokens) tokens {
	return slices.DeleteFunc(ts, func(t token) bool { return t.kind == tokenComment })
}

func (st *statement) findVerb() (int, error) {
	first := st.tokens[0]
	for i, t := range st.tokens {
		if t.kind == tokenWord && t.depth == 0 {
			if st.op = verbs[foldName(t.text)]; st.op != 0 {
				return i, nil
			}
		}
		if !first.is("with") {
			break
		}
	}
	if otherVerbs[foldName(first.text)] {
		return 0, forbidden("%s is never allowed: send a SELECT, or an INSERT, UPDATE or DELETE where granted", strings.ToUpper(first.text))
	}
	return 0, invalid("the query is not a SELECT, INSERT, UPDATE or DELETE statement")
}

// outlineWrite reads VERB [OR action] [INTO|FROM] table [(columns)].
func (st *statement) outlineWrite(ts tokens) error {
	switch {
	case ts[0].is("replace"), ts.at(1).is("or") && ts.at(2).is("replace"), ts.find("on", "conflict") >= 0:
		return forbidden("REPLACE and ON CONFLICT are never allowed, since the row in the way may not be yours: use UPDATE, or INSERT OR IGNORE")
	case ts.find("returning") >= 0:
		return invalid("RETURNING is not supported: read rows_affected and last_insert_id in the result, or SELECT afterwards")
	}
	i := 1
	if ts.at(i).is("or") {
		st.orIgnore = ts.at(i + 1).is("ignore")
		i += 2
	}
	if st.op != opUpdate {
		i++
	}
	if st.target = ts.at(i); st.target.kind > tokenString || ts.at(i+1).is(".") {
		return invalid("the %s must name its table, without a schema", st.op)
	}
	if ts.at(i + 1).is("as") {
		i += 2
	}
	if st.alias = ts.at(i); st.alias.kind > tokenString {
		return invalid("AS needs a name after it")
	}
	if st.op == opInsert && ts.at(i+1).is("default") {
		return invalid("DEFAULT VALUES is not supported: give at least one column")
	}
	for i += 2; st.op == opInsert && ts.at(i).depth > 0; i += 2 {
		st.columns = append(st.columns, ts[i].name())
	}
	return nil
}

// mentions reports whether any token could name the table.
func (st *statement) mentions(table string) bool {
	return slices.ContainsFunc(st.tokens, func(t token) bool { return t.kind <= tokenString && sameName(t.name(), table) })
}

// strictlyQuoted puts every double-quoted name in backticks, so that an
// unknown one is an error and not a string.
func strictlyQuoted(sql string) string {
	var out strings.Builder
	done := 0
	for _, t := range lex(sql) {
		if t.kind == tokenQuoted && t.text[0] == '"' {
			out.WriteString(sql[done:t.start] + " " + quote(t.name()) + " ")
			done = t.end()
		}
	}
	return out.String() + sql[done:]
}
