package ftsindex

import (
	"bytes"
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain lets a test run this binary as a second process on its directory.
func TestMain(m *testing.M) {
	if dir := os.Getenv("FTSINDEX_TEST_DIR"); dir != "" {
		if err := runCommand(dir, os.Args[1]); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

func runCommand(dir, command string) error {
	s, err := Open(dir, Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	switch ctx := context.Background(); command {
	case "backup":
		return s.Backup(ctx, acme, os.Stdout)
	case "restore":
		return s.Restore(ctx, acme, os.Stdin)
	case "erase":
		return s.Erase(ctx, acme)
	default:
		_, err := s.Upsert(ctx, acme, "c", []Document{{ID: command, Text: "crate"}})
		return err
	}
}

func TestAnotherProcessWritesBacksUpErasesAndRestores(t *testing.T) {
	dir := t.TempDir()
	run := func(command string, input []byte) []byte {
		cmd := exec.Command(os.Args[0], command)
		cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "FTSINDEX_TEST_DIR="+dir), bytes.NewReader(input), os.Stderr
		output, err := cmd.Output()
		check(t, err)
		return output
	}
	s, crate := openStore(t, dir, Options{}), Query{Text: "crate"}
	expect(t, s, acme, crate, "")
	run("a", nil)
	expect(t, s, acme, crate, "a")
	put(t, s, acme, "b: confidential crate")
	backup := run("backup", nil)
	run("later", nil)
	expect(t, s, acme, crate, "a later b")
	run("restore", backup)
	expect(t, s, acme, crate, "a b")

	run("erase", nil)
	expect(t, s, acme, crate, "")
	if all, err := s.Partitions(t.Context()); len(all) > 0 || err != nil {
		t.Errorf("still listed: %v, %v", all, err)
	}
	put(t, s, acme, "new: crate")
	expect(t, s, acme, crate, "new")
	run("restore", backup)
	expect(t, s, acme, crate, "a b")
	check(t, verify(t, s))
}

func TestEraseLeavesNoBytes(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir, Options{})
	put(t, s, acme, "a: zanzibar "+strings.Repeat("filler ", 5000))
	put(t, s, acme, "a: zanzibar again")
	expect(t, s, acme, Query{Text: "zanzibar"}, "a")
	check(t, s.Erase(t.Context(), acme))
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, name := range files {
		if data, err := os.ReadFile(name); err != nil || bytes.Contains(data, []byte("zanzibar")) || bytes.Contains(data, []byte("acme")) {
			t.Errorf("%s still holds the tenant's data, or %v", name, err)
		}
	}
}

func TestAWrongBackupChangesNothing(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "a: crate")
	put(t, s, Tenant(""), "theirs: crate")
	var own, theirs bytes.Buffer
	check(t, s.Backup(t.Context(), acme, &own))
	check(t, s.Backup(t.Context(), Tenant(""), &theirs))
	put(t, s, acme, "b: crate")
	for _, backup := range [][]byte{nil, []byte("not a database, but long enough to be taken for one"), own.Bytes()[:own.Len()/2], theirs.Bytes()} {
		wantInputError(t, s.Restore(t.Context(), acme, bytes.NewReader(backup)), "backup")
	}
	wantInputError(t, s.Restore(t.Context(), Shared(), bytes.NewReader(theirs.Bytes())), "another tenant")
	check(t, s.Restore(t.Context(), Tenant(""), &theirs))
	wantInputError(t, s.Backup(t.Context(), Tenant("nobody"), &own), "no documents")
	expect(t, s, acme, Query{Text: "crate"}, "a b")
}

func TestBackupAndRestoreMendADamagedIndex(t *testing.T) {
	s := newStore(t)
	put(t, s, acme, "a: crate")
	execOn(t, s, acme, `UPDATE terms_@_data SET block = x'00' WHERE id > 10`)
	_, err := s.Search(t.Context(), acme, Query{Collection: "c", Text: "crate"})
	if !isDamaged(err) || !isDamaged(verify(t, s)) {
		t.Fatalf("the damage went unnoticed: %v", err)
	}
	var backup bytes.Buffer
	check(t, s.Backup(t.Context(), acme, &backup))
	check(t, s.Restore(t.Context(), acme, &backup))
	expect(t, s, acme, Query{Text: "crate"}, "a")
}

func TestEraseTakesTheCopiesOfUnfinishedBackups(t *testing.T) {
	s := newStore(t)
	for p, survives := range map[Partition]bool{acme: false, Tenant("other"): true} {
		check(t, s.withScratch(p, "back up", func(path string) error {
			check(t, saveFile(path, strings.NewReader("zanzibar")))
			check(t, s.Erase(t.Context(), acme))
			if _, err := os.Stat(path); (err == nil) != survives {
				t.Errorf("the copy of %q: %v", p.key, err)
			}
			return nil
		}))
	}
}
