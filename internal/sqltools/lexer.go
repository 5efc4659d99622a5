package sqltools

import "strings"

type tokenKind uint8

const (
	tokenWord   tokenKind = iota // a keyword or a bare name
	tokenQuoted                  // a name in "", `` or []
	tokenString
	tokenLiteral // a number or a blob
	tokenParameter
	tokenComment
	tokenUnclosed // a quote that never ends
	tokenSymbol
)

type token struct {
	kind  tokenKind
	text  string
	start int
	depth int // of the parentheses around it
}

func (t token) end() int { return t.start + len(t.text) }

// is reports whether t is that keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && sameName(t.text, text)
}

// name is the token without its quotes.
func (t token) name() string {
	if t.kind != tokenQuoted && t.kind != tokenString {
		return t.text
	}
	mark, inner := t.text[:1], t.text[1:len(t.text)-1]
	if mark == "[" {
		return inner
	}
	return strings.ReplaceAll(inner, mark+mark, mark)
}

type tokens []token

// at is the token at i, or an empty symbol beyond either end.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{kind: tokenSymbol}
	}
	return ts[i]
}

// find gives the position of a run of keywords, or -1.
func (ts tokens) find(words ...string) int {
next:
	for i := range ts {
		for j, word := range words {
			if !ts.at(i + j).is(word) {
				continue next
			}
		}
		return i
	}
	return -1
}

// lex splits SQL as SQLite does, except that an operator is one symbol per
// character, and that a parameter ends before a parenthesis. SQLite reads $a(')
// as one name, quote and all, so a caller's SQL must hold no such thing.
func lex(sql string) tokens {
	var ts tokens
	depth := 0
	for i := 0; i < len(sql); {
		if strings.IndexByte(" \t\n\f\r", sql[i]) >= 0 {
			i++
			continue
		}
		if strings.HasPrefix(sql[i:], byteOrderMark) {
			i += len(byteOrderMark)
			continue
		}
		kind, size := nextToken(sql[i:])
		if sql[i] == ')' {
			depth--
		}
		ts = append(ts, token{kind, sql[i : i+size], i, depth})
		if sql[i] == '(' {
			depth++
		}
		i += size
	}
	return ts
}

const byteOrderMark = "\uFEFF"

func nextToken(s string) (tokenKind, int) {
	switch c := s[0]; {
	case strings.HasPrefix(s, "--"):
		return tokenComment, through(s, 2, "\n")
	case strings.HasPrefix(s, "/*"):
		return tokenComment, through(s, 2, "*/")
	case c == '\'':
		return quoted(s, 1, '\'', tokenString)
	case c == '"' || c == '`':
		return quoted(s, 1, c, tokenQuoted)
	case c == '[':
		return quoted(s, 1, ']', tokenQuoted)
	case (c == 'x' || c == 'X') && strings.HasPrefix(s[1:], "'"):
		return quoted(s, 2, '\'', tokenLiteral)
	case c == '?':
		return tokenParameter, span(s, isDigit)
	case strings.IndexByte(":@$#", c) >= 0:
		return tokenParameter, span(s, isNameByte)
	case isDigit(c) || c == '.' && len(s) > 1 && isDigit(s[1]):
		return tokenLiteral, span(s, func(c byte) bool { return isNameByte(c) || c == '.' })
	case isNameByte(c):
		return tokenWord, span(s, isNameByte)
	}
	return tokenSymbol, 1
}

func through(s string, from int, closer string) int {
	if i := strings.Index(s[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(s)
}

func quoted(s string, from int, closer byte, kind tokenKind) (tokenKind, int) {
	for i := from; i < len(s); i++ {
		if s[i] != closer {
			continue
		}
		if closer == ']' || i+1 == len(s) || s[i+1] != closer {
			return kind, i + 1
		}
		i++
	}
	return tokenUnclosed, len(s)
}

// span counts the first byte of s and the accepted ones after it.
func span(s string, accept func(byte) bool) int {
	i := 1
	for i < len(s) && accept(s[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool {
	return isDigit(c) || 'a' <= foldByte(c) && foldByte(c) <= 'z' || c == '_' || c == '$' || c >= 0x80
}
