package sqltools

import "strings"

const maxFilterBytes = 16 << 10

// filter is a condition on the columns of one row. It is known to stay inside
// the parentheses that it is put in, and to reach no table.
type filter tokens

var filterKeywords = setOf(`and or not in is null isnull notnull like glob escape between distinct from
	case when then else end as collate true false current_date current_time current_timestamp`)

func parseFilter(text string) (filter, error) {
	if len(text) > maxFilterBytes {
		return nil, tooLarge("the filter is longer than %d bytes", maxFilterBytes)
	}
	ts := lex(text)
	for i := range ts {
		if problem := filterProblem(ts, i); problem != "" {
			return nil, invalid("the filter has %s; it must be one condition on a row's columns, such as page_id = 'canvas_123'", problem)
		}
	}
	return filter(ts), nil
}

func filterProblem(ts tokens, i int) string {
	switch t := ts[i]; {
	case t.depth < 0, i == len(ts)-1 && (t.depth > 0 || t.is("(")):
		return "unbalanced parentheses"
	case t.kind == tokenUnclosed:
		return "an unclosed quote"
	case t.kind == tokenComment:
		return "a comment"
	case t.kind == tokenParameter:
		return "a parameter"
	case t.is(";"), strings.Contains(t.text, "\x00"):
		return "the end of a statement"
	case t.is("."):
		return "a qualified name"
	case t.is("select"), t.is("values"), t.is("in") && !ts.at(i+1).is("("):
		return "a subquery"
	case searchFunctions[foldName(t.name())] && ts.at(i+1).is("("): // snippet() reads any column
		return "a search function"
	}
	return ""
}

// isName reports whether SQLite could read the token at i as a column.
func (f filter) isName(i int) bool {
	before, after := tokens(f).at(i-1), tokens(f).at(i+1)
	return (f[i].kind == tokenWord || f[i].kind == tokenQuoted) && !after.is("(") && !before.is("as") && !before.is("collate")
}

// isColumn reports whether the token at i can only be a column.
func (f filter) isColumn(i int) bool {
	return f.isName(i) && (f[i].kind == tokenQuoted || !filterKeywords[foldName(f[i].text)])
}

// sql writes the filter for one table, each column checked and qualified.
func (f filter) sql(u use) (string, error) {
	var out strings.Builder
	for i, t := range f {
		if i > 0 && f[i-1].end() < t.start {
			out.WriteByte(' ')
		}
		_, exists := u.columns.find(t.name())
		if !f.isColumn(i) && (!f.isName(i) || !exists) {
			out.WriteString(t.text)
			continue
		} else if !f.isColumn(i) && !u.visible.has(t.name()) { // Narrow has taken it for a keyword
			return "", forbidden("the filter has %s, which is both a keyword and a column of %q that this call does not have: quote it to mean the column", t.text, u.name)
		}
		column, ok := u.filterable.find(t.name())
		if !ok {
			return "", forbidden("the filter uses %q, which is not a granted column of %q (%s); a filter applies to every table that the call uses",
				t.name(), u.name, u.filterable)
		}
		out.WriteString(" " + column.sql() + " ")
	}
	return "(" + out.String() + ")", nil
}
