"""One seeded k-means fit. Its starting points differ from scikit-learn 1.3.0 on."""

import numpy as np
from sklearn.cluster import KMeans

cloud = np.random.RandomState(0).normal(size=(500, 3))
fitted = KMeans(5, n_init=1, random_state=1).fit(cloud)
print(fitted.inertia_, *np.sort(fitted.cluster_centers_[:, 0]))
