package etcdstore

import (
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// partSize is well inside etcd's default of 1.5 MiB for a request.
const partSize = 512 << 10

func (s *Store) partKey(e entry, offset int) string {
	return fmt.Sprintf("%s%s%d", s.prefix, e.Parts, offset/partSize)
}

// putParts stores e's body under dir. Nothing refers to it until e is stored, and if that never is, trimming takes it.
func (s *Store) putParts(dir string, e *entry) error {
	e.Parts = numbered(dir, e.Seq) + "/" + s.name[:8] + e.ID + "/"
	offset := 0
	for part := range slices.Chunk(e.body, partSize) {
		if _, err := s.cluster.do(s.ctx, clientv3.OpPut(s.partKey(*e, offset), string(part))); err != nil {
			return err
		}
		offset += len(part)
	}
	return nil
}

// dropParts is for an entry that can no longer be stored.
func (s *Store) dropParts(e entry) {
	if e.Parts != "" {
		_, _ = s.cluster.do(s.ctx, clientv3.OpDelete(s.prefix+e.Parts, clientv3.WithPrefix())) // or trimming will
	}
}

// getParts fills in e's body. Parts that were trimmed meanwhile are an error, which a new read of the log mends.
func (s *Store) getParts(e *entry) error {
	for len(e.body) < e.Size {
		reply, err := s.cluster.do(s.ctx, clientv3.OpGet(s.partKey(*e, len(e.body))))
		if err != nil {
			return err
		}
		kvs := reply.Get().Kvs
		if len(kvs) == 0 || len(kvs[0].Value) != min(partSize, e.Size-len(e.body)) {
			return fmt.Errorf("a part of commit %d is missing: %w", e.Seq, errDamaged)
		}
		e.body = append(e.body, kvs[0].Value...)
	}
	return nil
}
