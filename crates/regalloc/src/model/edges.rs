//! Values that pass along control-flow edges: block parameters with their arguments, and phis.
//!
//! ```text
//! block entry -> head(%x)         block head                      on the edge from entry to head:
//! block head(%a)                    phi %a = entry %x             %a = %x
//! ```
//!
//! Both forms mean a parallel copy on each edge into the block.

use super::error::Fault;
use crate::entity::EntityVec;
use crate::{Block, ErrorKind, Function, Place, Value};

#[derive(Clone, Debug)]
pub(crate) struct Phi {
    pub value: Value,
    pub incoming: Vec<(Block, Value)>,
}

impl Function {
    /// Lets control pass from the end of one block to the start of another.
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self.blocks[from].successors.push(to);
    }

    /// Adds an edge that passes one argument for each parameter of `to`. The arguments are read after the last
    /// instruction of `from`, so they may be its outputs.
    pub fn add_edge_with_arguments(
        &mut self,
        from: Block,
        to: Block,
        arguments: impl IntoIterator<Item = Value>,
    ) {
        let from = &mut self.blocks[from];
        from.arguments.resize(from.successors.len(), Vec::new());
        from.arguments.push(arguments.into_iter().collect());
        from.successors.push(to);
    }

    /// Appends a parameter to a block other than the entry. Each edge into the block writes it, from an argument
    /// of the same type. Emit nothing for it: what it needs is among the moves.
    pub fn add_parameter(&mut self, block: Block, value: Value) {
        self.blocks[block].parameters.push(value);
    }

    /// Adds a phi to a block other than the entry. On the edge from each predecessor, `value` takes the value
    /// listed for that predecessor, which must have the same type. All phis and parameters of a block are written
    /// at once. Emit nothing for it: what it needs is among the moves.
    pub fn add_phi(
        &mut self,
        block: Block,
        value: Value,
        incoming: impl IntoIterator<Item = (Block, Value)>,
    ) {
        self.blocks[block].phis.push(Phi { value, incoming: incoming.into_iter().collect() });
    }

    /// The parameters of a block.
    pub fn parameters(&self, block: Block) -> &[Value] {
        &self.blocks[block].parameters
    }

    /// The arguments on the edge to the successor at `position`, from 0.
    pub fn arguments(&self, block: Block, position: usize) -> &[Value] {
        self.blocks[block].arguments.get(position).map_or(&[], Vec::as_slice)
    }

    /// The phis of a block: the value that each writes, and the value that it takes from each predecessor.
    pub fn phis(&self, block: Block) -> impl ExactSizeIterator<Item = (Value, &[(Block, Value)])> {
        self.blocks[block].phis.iter().map(|phi| (phi.value, phi.incoming.as_slice()))
    }
}

/// The parallel copy on each edge, as pairs of a destination and a source.
pub(crate) struct EdgeCopies {
    first_edge: EntityVec<Block, usize>,
    /// Where the pairs of each edge start, and where the last end. Edges are in the order of blocks and successors.
    starts: Vec<usize>,
    pairs: Vec<(Value, Value)>,
}

impl EdgeCopies {
    /// Checks the parameters, arguments and phis. The successors must be blocks of the function.
    pub fn new(function: &Function) -> Result<Self, Fault> {
        let phi_sources = phi_sources(function)?;
        let blocks = function.blocks.len();
        let (mut first_edge, mut starts) = (EntityVec::with_capacity(blocks), Vec::with_capacity(2 * blocks));
        let mut pairs = Vec::with_capacity(4 * blocks);
        for from in function.blocks() {
            first_edge.push(starts.len());
            for (position, &to) in function.successors(from).iter().enumerate() {
                let fault = |kind| Err(Fault(Place::Edge(from, position), kind));
                let (target, arguments) = (&function.blocks[to], function.arguments(from, position));
                if arguments.len() != target.parameters.len() {
                    return fault(ErrorKind::ArgumentCount(target.parameters.len()));
                }
                starts.push(pairs.len());
                if target.parameters.is_empty() && target.phis.is_empty() {
                    continue;
                }
                let of_parameters =
                    target.parameters.iter().zip(arguments).map(|(&to, &from)| (to, Some(from)));
                let of_phis = target.phis.iter().map(|phi| {
                    let found = phi_sources.binary_search_by_key(&(to, phi.value, from), |&(key, _)| key);
                    (phi.value, found.ok().map(|index| phi_sources[index].1))
                });
                for (destination, source) in of_parameters.chain(of_phis) {
                    let Some(source) = source else { return fault(ErrorKind::PhiSource(destination, from)) };
                    if source.index() >= function.values.len() {
                        return fault(ErrorKind::ForeignHandle);
                    }
                    if function.value_type(source) != function.value_type(destination) {
                        return fault(ErrorKind::CopyChangesType(destination, source));
                    }
                    pairs.push((destination, source));
                }
            }
        }
        starts.push(pairs.len());
        Ok(Self { first_edge, starts, pairs })
    }

    pub fn edge_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn pair_count(&self) -> usize {
        self.pairs.len()
    }

    pub fn on(&self, from: Block, position: usize) -> &[(Value, Value)] {
        let edge = self.first_edge[from] + position;
        &self.pairs[self.starts[edge]..self.starts[edge + 1]]
    }
}

/// The block of a phi, its value and a predecessor; and the value that comes from that predecessor.
type PhiSource = ((Block, Value, Block), Value);

/// Checks what each block declares, and returns the sources of all phis, sorted.
fn phi_sources(function: &Function) -> Result<Vec<PhiSource>, Fault> {
    let (mut sources, mut written) = (Vec::new(), Vec::new());
    for (block, data) in function.blocks.iter() {
        if data.parameters.is_empty() && data.phis.is_empty() {
            continue;
        }
        let fault = |kind| Err(Fault(Place::Block(block), kind));
        written.clear();
        written.extend(data.parameters.iter().copied().chain(data.phis.iter().map(|phi| phi.value)));
        written.sort_unstable();
        let mut predecessors = data.phis.iter().flat_map(|phi| &phi.incoming);
        if written.last().is_some_and(|last| last.index() >= function.values.len())
            || predecessors.any(|(from, _)| from.index() >= function.blocks.len())
        {
            return fault(ErrorKind::ForeignHandle);
        }
        if block.index() == 0 && !written.is_empty() {
            return fault(ErrorKind::EntryParameters);
        }
        if let Some(pair) = written.windows(2).find(|pair| pair[0] == pair[1]) {
            return fault(ErrorKind::WrittenTwice(pair[0]));
        }
        for phi in &data.phis {
            sources.extend(phi.incoming.iter().map(|&(from, source)| ((block, phi.value, from), source)));
        }
    }
    if sources.is_empty() {
        return Ok(sources);
    }
    // A phi may repeat a source, once for each edge from its block.
    sources.sort_unstable();
    sources.dedup();
    let edges_of = |from| function.successors(from).iter().map(move |&to| (from, to));
    let mut edges: Vec<_> = function.blocks().flat_map(edges_of).collect();
    edges.sort_unstable();
    let conflicting = sources.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| &pair[0]);
    let stray = || sources.iter().find(|&&((to, _, from), _)| edges.binary_search(&(from, to)).is_err());
    match conflicting.or_else(stray) {
        Some(&((block, value, from), _)) => {
            Err(Fault(Place::Block(block), ErrorKind::PhiSource(value, from)))
        }
        None => Ok(sources),
    }
}
