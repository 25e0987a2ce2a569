package etcdstore

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// partSize is well inside etcd's default of 1.5 MiB for a request.
const partSize = 512 << 10

// keyspace is the keys under the prefix, which the package comment lists. It never changes.
type keyspace struct {
	ctx     context.Context // ends at Close
	cluster *cluster
	prefix  string
	server  string // a random name for this process
}

func (k *keyspace) do(op clientv3.Op) (clientv3.OpResponse, error) { return k.cluster.do(k.ctx, op) }

func (k *keyspace) logKey(seq uint64) string { return k.prefix + numbered("/log/", seq) }

func (k *keyspace) writerKey(writer string) string { return k.prefix + "/writer/" + writer }

func numbered(dir string, seq uint64) string { return fmt.Sprintf("%s%020d", dir, seq) }

// found is the key that a transaction's nth operation read, or nil.
func found(reply clientv3.OpResponse, n int) *mvccpb.KeyValue {
	if kvs := reply.Txn().Responses[n].GetResponseRange().GetKvs(); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}

func (k *keyspace) partKey(e entry, offset int) string {
	return fmt.Sprintf("%s%s%d", k.prefix, e.Parts, offset/partSize)
}

// putParts stores e's body under dir. Nothing refers to it until e is stored, and if that never is, trimming takes it.
func (k *keyspace) putParts(dir string, e *entry) error {
	e.Parts = numbered(dir, e.Seq) + "/" + k.server[:8] + e.ID + "/"
	offset := 0
	for part := range slices.Chunk(e.body, partSize) {
		if _, err := k.do(clientv3.OpPut(k.partKey(*e, offset), string(part))); err != nil {
			return err
		}
		offset += len(part)
	}
	return nil
}

// dropParts is for an entry that can no longer be stored.
func (k *keyspace) dropParts(e entry) {
	if e.Parts != "" {
		_, _ = k.do(clientv3.OpDelete(k.prefix+e.Parts, clientv3.WithPrefix())) // If this fails, trimming takes them.
	}
}

// getParts fills in e's body. Parts that were trimmed meanwhile are an error, which a new read of the log mends.
func (k *keyspace) getParts(e *entry) error {
	for len(e.body) < e.Size {
		reply, err := k.do(clientv3.OpGet(k.partKey(*e, len(e.body))))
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
