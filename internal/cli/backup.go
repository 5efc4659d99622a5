package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/ctxgate/ctxgate/internal/backup"
)

// restoreNotice is ample for every running gateway to notice a restore.
const restoreNotice = time.Second

type backupCommand struct {
	storeTarget
	replace bool
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "backup",
		Usage: "FILE",
		Short: "Saves a whole installation in one file",
		Long: `Saves documents, contexts, skills, keys, logins, switches and the ledger,
whether or not the gateway is running. The file holds the gateway's secret keys.`,
		CobraFunc: func(cmd *cobra.Command) {
			c := new(backupCommand)
			c.addFlags(cmd)
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), interruptible(c.backup)
		},
	}, caddycmd.Command{
		Name:  "restore",
		Usage: "FILE [--replace]",
		Short: "Brings back a whole installation from a backup",
		Long: `Restores a backup of either store into either store. Running gateways go on
with the restored data.`,
		CobraFunc: func(cmd *cobra.Command) {
			c := new(backupCommand)
			c.addFlags(cmd)
			cmd.Flags().BoolVar(&c.replace, "replace", false, "Discard all the data that the installation has now")
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), interruptible(c.restore)
		},
	})
}

// interruptible lets work clean up after a signal. A second one ends the process.
func interruptible(work func(ctx context.Context, cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		return work(ctx, cmd, args)
	}
}

func (c *backupCommand) backup(ctx context.Context, cmd *cobra.Command, args []string) error {
	where, err := c.location(cmd)
	if err != nil {
		return err
	}
	if !backup.MayOverwrite(args[0]) {
		return fmt.Errorf("%s exists and is not a backup; name another file", args[0])
	}
	var counts backup.Counts
	err = writeWhole(args[0], func(file io.Writer) (err error) {
		counts, err = backup.Write(ctx, where, file)
		if earlier, absent := os.Stat(args[0]); err == nil && counts.Empty() && absent == nil && earlier.Size() > 0 {
			return fmt.Errorf("%s holds no data, so the earlier %s was kept; check that it is the right one", where, args[0])
		}
		return err
	})
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Saved %s.\n", describeCounts(counts))
	}
	return err
}

// writeWhole makes a file that only its owner can read. An earlier one of the
// name stays as it is until the new one is whole and on disk.
func writeWhole(name string, fill func(io.Writer) error) error {
	folder, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), ".backup-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	_ = folder.Sync() // not every system can
	return nil
}

func (c *backupCommand) restore(ctx context.Context, cmd *cobra.Command, args []string) error {
	where, err := c.location(cmd)
	if err != nil {
		return err
	}
	archive, err := backup.Open(args[0])
	if err != nil {
		return err
	}
	defer archive.Close()
	counts, err := archive.Restore(ctx, where, c.replace)
	if errors.Is(err, backup.ErrHasData) {
		return fmt.Errorf("%w; nothing was changed: give --replace to discard it", err)
	} else if err != nil {
		return err
	}
	time.Sleep(restoreNotice)
	fmt.Fprintf(cmd.OutOrStdout(), "Restored %s.\n", describeCounts(counts))
	return nil
}

func describeCounts(c backup.Counts) string {
	var rows int64
	for _, count := range c.Rows {
		rows += count
	}
	return fmt.Sprintf("%s, %s, %s and %s, with %s in all tables", counted(int(c.Documents), "document"), counted(int(c.Rows["contexts"]), "context"),
		counted(int(c.Rows["skills"]), "registered skill"), counted(int(c.Rows["api_keys"]), "API key"), counted(int(rows), "row"))
}
