package analysis

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A query may have this many phrases and prefixes, and this many terms in all
// its phrases. Further ones are read as plain words.
const (
	maxOperators   = 32
	maxPhraseTerms = 128
)

// usualTerms is how many terms a query has room for at first.
const usualTerms = 24

// Pattern is a term, or several that must follow one another.
type Pattern struct {
	Terms []string
	// Prefix makes the one term stand for every term that begins with it.
	Prefix bool
}

// Clause is one thing that a query asks for.
type Clause struct {
	// Label is the clause as the query spelt it.
	Label string
	// Patterns are the alternatives that satisfy it.
	Patterns []Pattern
	// Weight is 1 for an ordinary word.
	Weight float64
	// Guess marks a derived clause, which may be no word at all: it means
	// nothing that no document holds it.
	Guess bool
	// Weak marks a character from inside a longer word, too little to make a match alone.
	Weak bool
}

// weights make a two-character word, with its Chars and its Pair, worth about
// one and a half ordinary words.
var weights = [...]float64{Word: 1, Char: 0.5, Part: 0.5, Joined: 0.5, Pair: 0.5}

// ParseQuery reads text in which "quoted words" are a phrase and word* is a
// prefix. Any other punctuation, an unpaired quote included, only divides words.
func (v *Vocabulary) ParseQuery(text string) []Clause {
	p := parser{vocabulary: v, seen: map[string]int{}}
	for p.operators < maxOperators {
		before, rest, _ := cutQuote(text)
		quoted, after, closed := cutQuote(rest)
		if !closed {
			break
		}
		p.words(before)
		p.phrase(quoted)
		text = after
	}
	p.words(text)
	return p.finish()
}

// ParseRequest is ParseQuery for a request in plain language. There, quotes
// mark a value and not a phrase to look for, and numbers and very general words
// count half: they say little about which tool is wanted.
func (v *Vocabulary) ParseRequest(text string) []Clause {
	p := parser{vocabulary: v, seen: map[string]int{}}
	p.words(text)
	clauses := p.finish()
	for i, c := range clauses {
		if term := c.Patterns[0].Terms[0]; lightWords[term] || isDigit(term[0]) {
			clauses[i].Weight /= 2
		}
	}
	return clauses
}

func cutQuote(text string) (before, after string, found bool) {
	at := strings.IndexAny(text, `"“”`)
	if at < 0 {
		return text, "", false
	}
	_, size := utf8.DecodeRuneInString(text[at:])
	return text[:at], text[at+size:], true
}

type parser struct {
	vocabulary  *Vocabulary
	clauses     []Clause
	seen        map[string]int // index in clauses, by key
	stopped     []Clause       // built-in stop words
	operators   int
	phraseTerms int
}

// finish falls back on the stop words of a query that has nothing else.
func (p *parser) finish() []Clause {
	if !slices.ContainsFunc(p.clauses, func(c Clause) bool { return !c.Weak }) {
		for _, c := range p.stopped {
			p.add(c.Patterns[0].Terms[0], c)
		}
	}
	return p.clauses
}

func (p *parser) add(key string, c Clause) {
	at, ok := p.seen[key]
	if !ok {
		p.seen[key] = len(p.clauses)
		p.clauses = append(p.clauses, c)
		return
	}
	old := &p.clauses[at]
	old.Weight, old.Guess, old.Weak = max(old.Weight, c.Weight), old.Guess && c.Guess, old.Weak && c.Weak
}

func (p *parser) phrase(text string) {
	if terms := Terms(text); p.phraseTerms+len(terms) > maxPhraseTerms {
		p.words(text)
	} else if len(terms) > 0 {
		p.operators++
		p.phraseTerms += len(terms)
		p.add(strings.Join(terms, " "), Clause{Label: `"` + text + `"`, Patterns: []Pattern{{Terms: terms}}, Weight: 1})
	}
}

func (p *parser) words(text string) {
	tokens := slices.AppendSeq(make([]Token, 0, usualTerms), Tokens(text))
	p.clauses = slices.Grow(p.clauses, min(len(tokens), usualTerms))
	taken := 0 // tokens that start before this are part of a clause already
	for i, token := range tokens {
		if token.Start < taken {
			continue
		}
		if !token.Kind.Derived() {
			if end, ok := p.special(text, tokens[i:]); ok {
				taken = end
				continue
			}
		}
		label := text[token.Start:token.End]
		c := Clause{Label: label, Patterns: []Pattern{{Terms: []string{token.Term}}}, Weight: weights[token.Kind], Guess: token.Kind.Derived()}
		if token.Kind == Char && isStopChar(token.Term) || token.Kind != Char && isStopWord(text[:token.Start], label) {
			c.Weak = token.Kind == Char && len(tokens) > 1
			p.stopped = append(p.stopped, c)
			continue
		}
		c.Weak = token.Kind == Char && insideWord(tokens, i)
		p.add(token.Term, c)
	}
}

// special takes a prefix, a synonym or an operator's stop word from the start
// of tokens, and returns where it ends.
func (p *parser) special(text string, tokens []Token) (end int, ok bool) {
	first := tokens[0]
	if rest, starred := strings.CutPrefix(text[first.End:], "*"); starred && first.Kind == Word && p.operators < maxOperators &&
		!startsWord(rest) && !strings.HasPrefix(rest, "*") { // not 2*3, nor Markdown's **bold**
		p.operators++
		typed := text[first.Start:first.End]
		p.add(fold(typed)+"*", Clause{Label: typed + "*", Patterns: prefixPatterns(typed), Weight: 1})
		return first.End, true
	}
	last, patterns, ok := p.vocabulary.match(tokens)
	if len(patterns) > 0 {
		label := text[first.Start:last.End]
		p.add("="+strings.Join(Terms(label), " "), Clause{Label: label, Patterns: patterns, Weight: 1})
	}
	return last.End, ok
}

// insideWord reports whether the Char at i touches another that has meaning.
func insideWord(tokens []Token, i int) bool {
	for _, other := range tokens[max(0, i-2):min(len(tokens), i+3)] {
		touches := other.End == tokens[i].Start || other.Start == tokens[i].End
		if touches && other.Kind == Char && !isStopChar(other.Term) {
			return true
		}
	}
	return false
}
