// Package ftsindex is full-text search for many tenants.
//
// A [Store] keeps each tenant's [Document] collections in a SQLite file of its
// own, indexed by FTS5. A [Memory] indexes short entries, such as tools, that
// are cheap to build again. Both cut text with package analysis, rank by BM25
// and give scores from 0 to 1 that say how much of the query a hit answers:
// about 0.75 for all of it, 0.4 for half and 0.15 for a quarter.
//
// Given a [Source], a Store keeps its documents there instead, and its files are
// a disposable index that catches up before each search. Any number of Stores
// may follow one Source.
//
// An error that the caller's input caused is an [*InputError]; any other comes
// from storage or the context.
package ftsindex
