// Integer functions in xDSL's RISC-V dialects. Only the registers of the calling convention are given.
!r = !riscv.reg
!a0 = !riscv.reg<a0>
!a1 = !riscv.reg<a1>
!zero = !riscv.reg<zero>

// The loop passes its two values on in a rotation.
riscv_func.func @fibonacci(%n_in: !a0) -> !a0 {
  %n = riscv.mv %n_in : (!a0) -> !r
  %start = rv32.li 0 : !r
  %first = rv32.li 0 : !r
  %second = rv32.li 1 : !r
  %result, %unused = riscv_scf.for %i : !r = %start : !r to %n : !r step 1 : si12
      iter_args(%a = %first, %b = %second) -> (!r, !r) {
    %sum = riscv.add %a, %b : (!r, !r) -> !r
    %next_a = riscv.mv %b : (!r) -> !r
    %next_b = riscv.mv %sum : (!r) -> !r
    riscv_scf.yield %next_a, %next_b : !r, !r
  }
  %out = riscv.mv %result : (!r) -> !a0
  riscv_func.return %out : !a0
}

// The sum of i * j + i over i < n and j < m.
riscv_func.func @nested_loops(%n_in: !a0, %m_in: !a1) -> !a0 {
  %n = riscv.mv %n_in : (!a0) -> !r
  %m = riscv.mv %m_in : (!a1) -> !r
  %start = rv32.li 0 : !r
  %nothing = rv32.li 0 : !r
  %total = riscv_scf.for %i : !r = %start : !r to %n : !r step 1 : si12
      iter_args(%outer = %nothing) -> (!r) {
    %inner_start = rv32.li 0 : !r
    %row = riscv_scf.for %j : !r = %inner_start : !r to %m : !r step 1 : si12
        iter_args(%inner = %outer) -> (!r) {
      %product = riscv.mul %i, %j : (!r, !r) -> !r
      %term = riscv.add %product, %i : (!r, !r) -> !r
      %next = riscv.add %inner, %term : (!r, !r) -> !r
      riscv_scf.yield %next : !r
    }
    riscv_scf.yield %row : !r
  }
  %out = riscv.mv %total : (!r) -> !a0
  riscv_func.return %out : !a0
}

// (x + y)^3 - (x - y)^3 + 5 x y, with many values live at once.
riscv_func.func @polynomial(%x_in: !a0, %y_in: !a1) -> !a0 {
  %x = riscv.mv %x_in : (!a0) -> !r
  %y = riscv.mv %y_in : (!a1) -> !r
  %sum = riscv.add %x, %y : (!r, !r) -> !r
  %difference = riscv.sub %x, %y : (!r, !r) -> !r
  %five = rv32.li 5 : !r
  %sum2 = riscv.mul %sum, %sum : (!r, !r) -> !r
  %difference2 = riscv.mul %difference, %difference : (!r, !r) -> !r
  %xy = riscv.mul %x, %y : (!r, !r) -> !r
  %sum3 = riscv.mul %sum2, %sum : (!r, !r) -> !r
  %difference3 = riscv.mul %difference2, %difference : (!r, !r) -> !r
  %xy5 = riscv.mul %xy, %five : (!r, !r) -> !r
  %cubes = riscv.sub %sum3, %difference3 : (!r, !r) -> !r
  %result = riscv.add %cubes, %xy5 : (!r, !r) -> !r
  %out = riscv.mv %result : (!r) -> !a0
  riscv_func.return %out : !a0
}

// The counter, the bound, the total and %y are live across the call.
riscv_func.func @call_in_loop(%n_in: !a0, %y_in: !a1) -> !a0 {
  %n = riscv.mv %n_in : (!a0) -> !r
  %y = riscv.mv %y_in : (!a1) -> !r
  %start = rv32.li 0 : !r
  %seed = rv32.li -3 : !r
  %total = riscv_scf.for %i : !r = %start : !r to %n : !r step 1 : si12
      iter_args(%so_far = %seed) -> (!r) {
    %first = riscv.mv %i : (!r) -> !a0
    %second = riscv.mv %y : (!r) -> !a1
    %returned = riscv_func.call @polynomial(%first, %second) : (!a0, !a1) -> !a0
    %term = riscv.mv %returned : (!a0) -> !r
    %next = riscv.add %so_far, %term : (!r, !r) -> !r
    riscv_scf.yield %next : !r
  }
  %result = riscv.sub %total, %y : (!r, !r) -> !r
  %out = riscv.mv %result : (!r) -> !a0
  riscv_func.return %out : !a0
}

// Blocks with arguments, and the zero register as an operand.
riscv_func.func @gcd(%x_in: !a0, %y_in: !a1) -> !a0 {
  %x = riscv.mv %x_in : (!a0) -> !r
  %y = riscv.mv %y_in : (!a1) -> !r
  %zero = rv32.get_register : !zero
  riscv_cf.branch ^head(%x : !r, %y : !r)
^head(%a: !r, %b: !r):
  riscv.label "head"
  riscv_cf.beq %b : !r, %zero : !zero, ^exit(), ^body()
^body:
  riscv.label "body"
  %quotient = riscv.div %a, %b : (!r, !r) -> !r
  %multiple = riscv.mul %quotient, %b : (!r, !r) -> !r
  %rest = riscv.sub %a, %multiple : (!r, !r) -> !r
  riscv_cf.j ^head(%b : !r, %rest : !r)
^exit:
  riscv.label "exit"
  %out = riscv.mv %a : (!r) -> !a0
  riscv_func.return %out : !a0
}
