package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/node/backup"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup PATH",
		Short: "Copy a running cluster into a file or a folder",
		Long: `Copy the catalog and every broker, compressed, while traffic goes on. PATH is a file,
- for standard output, or a folder, which must exist or end with a slash. A folder
holds many backups, and each copies only what the last one lacks. A backup appears
only once it is whole, and only its owner can read it.`,
		Example: `  gantry backup /backups/gantry/ --keep 14
  gantry backup gantry.bak`,
		Args: checkArgs,
	}
	var opts api.BackupOptions
	keep := cmd.Flags().Int("keep", 0, "in a folder, then drop all but the newest `N` backups (default: keep all)")
	cmd.Flags().BoolVar(&opts.WithoutMajority, "without-majority", false,
		"where no majority answers, copy what a node has; leave out a broker of which no node answers")
	cmd.Flags().BoolVar(&opts.AllowCorruption, "allow-damage", false, "copy damaged messages as they are, rather than fail")
	return remoteCommand(cmd, func(r *remote, args []string) error {
		path := args[0]
		switch keeps := cmd.Flags().Changed("keep"); {
		case keeps && *keep < 1:
			return usageError(cmd, fmt.Errorf("--keep must be at least 1, not %d", *keep))
		case namesFolder(path):
			return r.backUpToFolder(filepath.Clean(path), opts, *keep)
		case keeps:
			return usageError(cmd, fmt.Errorf("--keep is for a folder of backups; to make one, write %s%c", path, filepath.Separator))
		case path == "-" && isTerminal(r.Out):
			return usageError(cmd, errors.New("a backup is not text; name a file, or redirect the output"))
		}
		return r.backUpToFile(path, opts)
	})
}

func namesFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && (os.IsPathSeparator(path[len(path)-1]) || err == nil && info.IsDir())
}

// A takenBackup is what the command says of a backup.
type takenBackup struct {
	File string `json:"file"` // in a folder, its manifest
	backup.Header
	Bytes   int64    `json:"bytes"` // that were copied
	Dropped []string `json:"dropped,omitempty"`
}

func (b *takenBackup) holds() string {
	if len(b.Brokers) == 1 {
		return "the catalog and " + b.Brokers[0]
	}
	return fmt.Sprintf("the catalog and %d brokers (%s)", len(b.Brokers), human.ListSome(b.Brokers))
}

// receive reads a backup from a node with read, which must check it.
func (b *takenBackup) receive(body io.Reader, read func(*backup.Reader) error) error {
	source, err := backup.NewReader(body)
	if err != nil {
		return err
	}
	err = read(source)
	b.Header, b.Bytes = source.Header, source.Bytes
	return err
}

func (r *remote) backUpToFile(path string, opts api.BackupOptions) (err error) {
	taken := takenBackup{File: path}
	download := func(to io.Writer) error {
		return r.client.Backup(r.ctx, opts, func(body io.Reader) error {
			return taken.receive(io.TeeReader(body, to), (*backup.Reader).Check)
		})
	}
	if path == "-" {
		err = download(r.Out)
		r.Out = r.Err // standard output holds the backup alone
	} else {
		err = saveBackup(path, download)
	}
	if err != nil {
		return err
	}
	r.Show(taken, func() {
		r.Say("Backed up %s to %s, %s", taken.holds(), output.If(path == "-", "standard output", path), output.Size(taken.Bytes))
	})
	warnOfBackup(r.Printer, taken.Header)
	return nil
}

func (r *remote) backUpToFolder(path string, opts api.BackupOptions, keep int) (err error) {
	folder, err := backup.OpenFolder(disk.OS, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	opts.Base, err = folder.Base(r.ctx)
	if err != nil {
		return err
	}
	if folder.Damaged > 0 {
		r.Warn(fmt.Sprintf("the last backup in %s has lost %s to damage or deletion. The new one is made without relying on what is lost; check the disk",
			path, output.Count(folder.Damaged, "chunk")))
	}
	var taken takenBackup
	err = r.client.Backup(r.ctx, opts, func(body io.Reader) error {
		return taken.receive(body, func(source *backup.Reader) (err error) {
			taken.File, err = folder.Add(source)
			return err
		})
	})
	if err != nil {
		return err
	}
	taken.Dropped, err = folder.Prune(keep)
	r.Show(taken, func() {
		r.Say("Backed up %s to %s, %s new", taken.holds(), taken.File, output.Size(taken.Bytes))
		if len(taken.Dropped) > 0 {
			r.Say("Dropped %s", output.Count(len(taken.Dropped), "old backup"))
		}
	})
	warnOfBackup(r.Printer, taken.Header)
	return err
}

func warnOfBackup(p *output.Printer, h backup.Header) {
	if len(h.OtherBrokers) > 0 {
		why := output.If(h.Format == 1, "; until the cluster is upgraded, each broker needs one of its own", "")
		p.Warn("the backup does not hold the messages of " + human.ListSome(h.OtherBrokers) + why)
	}
	if h.WithoutMajority {
		p.Warn("a node could reach no majority, so the backup lacks whatever only the others had")
	}
}

// saveBackup leaves whatever is at the path alone until the new file is complete and synced.
func saveBackup(path string, fill func(io.Writer) error) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*"+disk.StagedSuffix) // its mode is 0600
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s cannot be written: %w", path, failure.Err)
	} else if err != nil {
		return err
	}
	err = fill(file)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return disk.SyncDir(disk.OS, filepath.Dir(path))
}

// checkReplaceable lets a backup overwrite only another backup, or an empty file.
func checkReplaceable(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder; name one, or - for standard output", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	start, err := io.ReadAll(io.LimitReader(file, int64(len(backup.Magic))))
	if err == nil && string(start) != backup.Magic[:len(start)] {
		err = fmt.Errorf("%s exists and is no backup, so it is not replaced", path)
	}
	return errors.Join(err, file.Close())
}
