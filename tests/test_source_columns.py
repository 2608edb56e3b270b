"""Lines carry their column, inlined calls included."""

import json

import pytest
from support import ROOT, compile_source, need_tool, need_x86_64, run_tool
from support.symbols import Symbolized, code_addresses


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_columns_equal_llvm_symbolizers(tmp_path, compiler):
    need_x86_64()
    source = ROOT / "tests" / "programs" / "guided.cc"
    binary = compile_source(tmp_path / "guided", source, "-fno-rtti", compiler=compiler)
    addresses = code_addresses(binary)
    answers = run_tool(
        *(need_tool("llvm-symbolizer"), "--output-style=JSON", f"--obj={binary}"),
        input="".join(f"{address:#x}\n" for address in addresses),
    )
    expected = {
        address: [each["Column"] for each in json.loads(answer)["Symbol"]]
        for address, answer in zip(addresses, answers.splitlines(), strict=True)
    }
    assert any(len(columns) > 1 and all(columns) for columns in expected.values())
    found = Symbolized(binary, addresses).lines
    assert {at: [line.column for line in lines] for at, lines in found.items()} == expected
