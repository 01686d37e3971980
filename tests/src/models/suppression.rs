//! Non-maximum suppression on drawn boxes, against the plain greedy algorithm.

use hlolift::{Instance, Model, Options, Tensor};

use super::trials_of;
use crate::compiled::Random;
use crate::folder::Folder;

trials_of!(picks_are_the_greedy_ones, classes_share_one_total);

const CLASSES: usize = 3;

struct Scene {
    boxes: Vec<f32>,
    /// For each box, one for each class.
    scores: Vec<f32>,
    limit: f32,
    threshold: f32,
}

impl Scene {
    /// Few distinct values give equal scores, empty and flipped boxes, and overlaps at the limit.
    fn draw(random: &mut Random, classes: usize) -> Self {
        let mut below = |end: usize| random.between(0.0, end as f64) as usize % end;
        let count = [0, 1, 31, 32, 33, below(100), below(700), below(700)][below(8)];
        let (reach, levels) = ([2, 6, 40][below(3)], [3, 1000][below(2)]);
        let mut boxes = Vec::new();
        for _ in 0..count {
            let [y, x] = [below(reach), below(reach)].map(|place| place as f32);
            let [height, width] = [below(9), below(9)].map(|size| size as f32 - 1.0);
            boxes.extend([y, x, y + height, x + width]);
        }
        let score = |_| match below(40) {
            0 => [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0][below(4)],
            _ => below(levels) as f32 / levels as f32 * 3.0 - 1.0,
        };
        let scores = (0..count * classes).map(score).collect();
        let threshold = [f32::NEG_INFINITY, 0.0, 1.9, 9.0][below(4)];
        Self { boxes, scores, limit: [0.0, 0.25, 0.5, 1.0][below(4)], threshold }
    }

    fn corners(&self, number: usize) -> &[f32] {
        &self.boxes[4 * number..][..4]
    }

    fn overlap(&self, a: usize, b: usize) -> f32 {
        let range = |x: &[f32], axis: usize| (x[axis].min(x[axis + 2]), x[axis].max(x[axis + 2]));
        let shared = |a: usize, b: usize| -> f32 {
            let length = |axis| {
                let (a, b) = (range(self.corners(a), axis), range(self.corners(b), axis));
                (a.1.min(b.1) - a.0.max(b.0)).max(0.0)
            };
            length(0) * length(1)
        };
        let both = shared(a, b);
        if both > 0.0 { both / (shared(a, a) + shared(b, b) - both) } else { 0.0 }
    }

    fn picks(&self, score: impl Fn(usize) -> f32, most: usize) -> Vec<usize> {
        let all = 0..self.boxes.len() / 4;
        let mut order = Vec::from_iter(all.filter(|&number| score(number) > self.threshold));
        order.sort_by(|&a, &b| score(b).partial_cmp(&score(a)).unwrap());
        let mut picks = Vec::new();
        for next in order {
            let is_free = picks.iter().all(|&pick| self.overlap(next, pick) <= self.limit);
            if is_free && picks.len() < most {
                picks.push(next);
            }
        }
        picks
    }
}

fn instances(op: &str, parameters: &[&str], results: &[&str]) -> [Instance; 2] {
    let list = |types: &[&str], item: fn(usize, &str) -> String| {
        Vec::from_iter(types.iter().enumerate().map(|(i, ty)| item(i, ty))).join(", ")
    };
    let [before, after] =
        [parameters, results].map(|all| list(all, |_, ty| format!("tensor<{ty}>")));
    let text = format!(
        "func.func @main({}) -> ({after}) {{
           %y:{} = \"tf.{op}\"({}) {{clip_boxes = false}} : ({before}) -> ({after})
           return {} : {after}
         }}",
        list(parameters, |i, ty| format!("%x{i}: tensor<{ty}>")),
        results.len(),
        list(parameters, |i, _| format!("%x{i}")),
        list(results, |i, _| format!("%y#{i}")),
    );
    let folder = Folder::holding("model.mlir", text);
    let model = Model::load(folder.join("model.mlir")).unwrap();
    [true, false].map(|wide_vectors| {
        let mut options = Options::default();
        options.wide_vectors = wide_vectors;
        model.compile(&options).unwrap().instance().unwrap()
    })
}

fn picks_are_the_greedy_ones() {
    let parameters = ["?x4xf32", "?xf32", "i32", "f32", "f32"];
    let (mut instances, mut random) =
        (instances("NonMaxSuppressionV3", &parameters, &["?xi32"]), Random(1));
    for case in 0..300 {
        let (scene, most) = (Scene::draw(&mut random, 1), [0, 1, 32, 45, 1000][case % 5]);
        let count = scene.scores.len();
        let arguments = [
            Tensor::from_slice(&[count, 4], &scene.boxes).unwrap(),
            Tensor::from_slice(&[count], &scene.scores).unwrap(),
            Tensor::scalar(most as i32),
            Tensor::scalar(scene.limit),
            Tensor::scalar(scene.threshold),
        ];
        let picks = scene.picks(|number| scene.scores[number], most);
        let expected = Vec::from_iter(picks.into_iter().map(|pick| pick as i32));
        for instance in &mut instances {
            let found = instance.call(&arguments).unwrap();
            assert_eq!(found[0].as_slice::<i32>().unwrap(), expected, "case {case}");
        }
    }
}

fn classes_share_one_total() {
    let parameters = ["1x?x1x4xf32", "1x?x3xf32", "i32", "i32", "f32", "f32"];
    let results = ["1x?x4xf32", "1x?xf32", "1x?xf32", "1xi32"];
    let (mut instances, mut random) =
        (instances("CombinedNonMaxSuppression", &parameters, &results), Random(2));
    for case in 0..200 {
        let scene = Scene::draw(&mut random, CLASSES);
        let (count, most_of_each, total) =
            (scene.boxes.len() / 4, [1, 7, 40, 999][case % 4], [1, 50, 300][case % 3]);
        let arguments = [
            Tensor::from_slice(&[1, count, 1, 4], &scene.boxes).unwrap(),
            Tensor::from_slice(&[1, count, CLASSES], &scene.scores).unwrap(),
            Tensor::scalar(most_of_each as i32),
            Tensor::scalar(total as i32),
            Tensor::scalar(scene.limit),
            Tensor::scalar(scene.threshold),
        ];
        let score = |(class, number): (usize, usize)| scene.scores[number * CLASSES + class];
        let of_class = |class| {
            let picks = scene.picks(|number| score((class, number)), most_of_each);
            picks.into_iter().map(move |number| (class, number))
        };
        let mut picks = Vec::from_iter((0..CLASSES).flat_map(of_class));
        picks.sort_by(|&a, &b| score(b).partial_cmp(&score(a)).unwrap());
        picks.truncate(total);
        let mut expected: [Vec<f32>; 3] = [
            picks.iter().flat_map(|pick| scene.corners(pick.1)).copied().collect(),
            picks.iter().map(|&pick| score(pick)).collect(),
            picks.iter().map(|pick| pick.0 as f32).collect(),
        ];
        expected.iter_mut().zip([4, 1, 1]).for_each(|(x, width)| x.resize(total * width, 0.0));
        for instance in &mut instances {
            let found = instance.call(&arguments).unwrap();
            assert_eq!(found[3].as_slice::<i32>().unwrap(), [picks.len() as i32], "case {case}");
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found.as_slice::<f32>().unwrap(), expected, "case {case}");
            }
        }
    }
}
