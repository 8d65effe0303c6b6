package tables_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/changesync/changesync/examples/mirror/sample"
	"github.com/changesync/changesync/examples/mirror/tables"
)

func BenchmarkMapPod(b *testing.B) {
	tree, err := tables.Pod("bench")
	require.NoError(b, err)
	pod := sample.Pod(1)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := tree.Map("bench", pod); err != nil {
			b.Fatal(err)
		}
	}
}
