package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/backup"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

const (
	// patience bounds the wait for one value, since a stalled command holds old versions of zones in memory.
	patience    = 5 * time.Minute
	acceptPause = 100 * time.Millisecond
)

// Serve answers commands until stop is called, which waits for a restore that is being stored. Without a socket the
// server is still of use, so that is only logged. The caller must hold dataDir against other servers.
func Serve(dataDir string, restorer *restore.Restorer, log serverlog.Logger) (stop func()) {
	l, path, err := listen(dataDir)
	if err != nil {
		log.Errorf("backup and restore will not work, since the server cannot listen on a Unix socket in %s: %v", dataDir, err)
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			conn, err := l.Accept()
			if err == nil {
				running.Go(func() { serve(ctx, conn, restorer, log) })
			} else if ctx.Err() == nil {
				time.Sleep(acceptPause) // out of file descriptors
			}
		}
	})
	return func() {
		cancel()
		_ = l.Close()
		_ = os.Remove(path)
		running.Wait()
	}
}

// session is the server's end of one command.
type session struct {
	restorer *restore.Restorer
	conn     net.Conn
	in       *json.Decoder
	out      *json.Encoder
}

func serve(ctx context.Context, conn net.Conn, restorer *restore.Restorer, log serverlog.Logger) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		if r := recover(); r != nil { // no file may stop the server
			log.Errorf("panic in an operator's command: %v\n%s", r, debug.Stack())
		}
	}()
	s := session{restorer, conn, json.NewDecoder(conn), json.NewEncoder(conn)}
	var req request
	var answer reply
	var files []restore.Copy
	err := s.patient().in.Decode(&req)
	if err == nil {
		answer, files, err = s.answer(ctx, req)
	}
	if err != nil {
		answer = reply{Error: err.Error()}
	}
	err = s.patient().out.Encode(answer)
	for i := 0; i < len(files) && err == nil; i++ {
		err = s.patient().out.Encode(File{Text: backup.WriteZone(files[i].Zone)})
	}
	if err == nil && len(files) > 0 {
		log.Infof("sent a backup of %d zones", len(files))
	}
}

func (s session) patient() session {
	_ = s.conn.SetDeadline(time.Now().Add(patience))
	return s
}

func (s session) answer(ctx context.Context, req request) (answer reply, files []restore.Copy, err error) {
	if req.Version != version {
		return answer, nil, errors.New("the server is of another release: use its own program, or restart it")
	}
	var copies []restore.Copy
	switch req.Verb {
	case verbBackup:
		if err := s.restorer.Views.CheckAll(); err != nil {
			return answer, nil, fmt.Errorf("%w; nothing was saved, so that no good backup is pushed out", err)
		}
		answer.At, files = s.restorer.Snapshot()
		for _, c := range files {
			answer.Zones = append(answer.Zones, c.Info)
		}
		return answer, files, nil
	case verbStartEmpty:
		answer.Takeovers = s.restorer.StartEmpty(req.Options.SerialGap)
		return answer, nil, nil
	case verbDeleted:
		answer.Deleted, err = s.listDeleted()
		return answer, nil, err
	case verbPurge:
		return answer, nil, s.restorer.Purge(ctx, req.Zones)
	case verbRestore, verbRestoreAll:
		copies, err = s.receive(req.Zones)
	case verbUndelete:
		copies, err = s.kept(req.Zones)
	default:
		err = fmt.Errorf("the server has no command %q", req.Verb)
	}
	if err != nil {
		return answer, nil, fmt.Errorf("%w; nothing was changed", err)
	}
	if req.Verb == verbRestoreAll {
		answer.Outcomes, answer.Takeovers = s.restorer.RestoreAll(copies, req.Options)
	} else {
		answer.Outcomes = s.restorer.Restore(copies, req.Options)
	}
	return answer, nil, nil
}

// receive reads all the files before any is used, so that a mistake in one changes nothing.
func (s session) receive(zones []store.Info) (copies []restore.Copy, err error) {
	for _, info := range zones {
		var f File
		if err := s.patient().in.Decode(&f); err != nil {
			return nil, err
		}
		z, err := backup.ReadZone(string(f.Text), info.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Path, err)
		}
		copies = append(copies, restore.Copy{Info: info, Zone: z})
	}
	return copies, nil
}

func (s session) listDeleted() (list []Deleted, err error) {
	for _, info := range s.restorer.Deleted() {
		c, err := s.restorer.Kept(info)
		if err != nil {
			return nil, err
		}
		list = append(list, Deleted{info, c.Zone.Usage().Records})
	}
	return list, nil
}

// kept goes by the IDs alone, and takes whose the zones were from the store.
func (s session) kept(zones []store.Info) (copies []restore.Copy, err error) {
	deleted := map[store.ID]store.Info{}
	for _, info := range s.restorer.Deleted() {
		deleted[info.ID] = info
	}
	for _, asked := range zones {
		info, ok := deleted[asked.ID]
		if !ok {
			return nil, fmt.Errorf("the records of %s are no longer kept: restore them from a backup", asked.Name)
		}
		c, err := s.restorer.Kept(info)
		if err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, nil
}
