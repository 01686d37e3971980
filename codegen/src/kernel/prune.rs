//! Removes what no store or call depends on.

use super::{Block, Kernel, Statement};

impl Kernel {
    pub fn prune(&mut self) {
        let mut body = std::mem::take(&mut self.body);
        self.prune_block(&mut body, &mut vec![false; self.value_count()]);
        self.body = body;
    }

    fn prune_block(&self, block: &mut Block, used: &mut [bool]) {
        block.reverse();
        block.retain_mut(|statement| {
            if let Statement::Define(value) = statement
                && !used[value.index()]
            {
                return false;
            }
            statement.operands(self).iter().for_each(|operand| used[operand.index()] = true);
            match statement {
                Statement::For(s) => self.prune_block(&mut s.body, used),
                Statement::While(s) => {
                    self.prune_block(&mut s.body, used);
                    self.prune_block(&mut s.head, used);
                }
                Statement::Switch(s) => {
                    s.branches.iter_mut().for_each(|(block, _)| self.prune_block(block, used))
                }
                _ => {}
            }
            true
        });
        block.reverse();
    }
}
